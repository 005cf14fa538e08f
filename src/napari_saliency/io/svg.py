"""Drawing an SVG as a browser draws one in an ``<img>``: by itself, with no scripts."""

import gzip
import io
import logging
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self
from xml.etree import ElementTree

import numpy as np
from PIL import Image

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.limits import check_limit
from napari_saliency.core.names import listing
from napari_saliency.core.types import Array, Shape

MAX_SVG_BYTES = 256 * 2**20

_CSS_DPI = 96
_CSS_PIXELS = {
    "": 1,
    "px": 1,
    "in": _CSS_DPI,
    "cm": _CSS_DPI / 2.54,
    "mm": _CSS_DPI / 25.4,
    "pt": _CSS_DPI / 72,
    "pc": _CSS_DPI / 6,
    "em": 16,
}
_LENGTH = re.compile(r"\s*\+?(\d*\.?\d+(?:e[+-]?\d+)?)\s*([a-z]*)\s*", re.IGNORECASE)
_BROWSER_WINDOW = (768.0, 1366.0)
"""The height and width that a drawing fills if it states neither a size nor a view box."""
_SMALLEST_VIEW_BOX = 200
"""Units along its long side. A smaller view box is not in pixels, but in a grid of its own."""
_UNSIZED_SIDE = 1024
"""Pixels along the long side of a drawing that has only such a view box."""

_EMBEDDED = re.compile(r"data:[^,#]*,|#[\w.:-]+\Z")
"""The start of a reference to data that it holds itself, or to an element of the same drawing."""

_GENERIC_FONTS = {
    "serif_family": ("Times New Roman", "Liberation Serif", "DejaVu Serif"),
    "sans_serif_family": ("Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"),
    "monospace_family": ("Courier New", "Liberation Mono", "DejaVu Sans Mono"),
}
"""Browsers' usual fonts, those of the same widths, and last the ones that Matplotlib ships."""


@dataclass(frozen=True)
class Drawing:
    """A parsed SVG."""

    path: Path
    root: ElementTree.Element

    @classmethod
    def read(cls, path: Path) -> Self:
        """Parse a file. The parser loads no external entity, and limits the internal ones."""
        with (gzip.open if path.suffix.lower() == ".svgz" else open)(path, "rb") as file:
            text = file.read(MAX_SVG_BYTES + 1)
        check_limit("it", len(text), MAX_SVG_BYTES, "bytes or more")
        try:
            root = ElementTree.fromstring(text)
        except ElementTree.ParseError as error:
            raise SaliencyError(f"it is damaged, or no SVG ({error}).") from error
        if _local_name(root.tag) != "svg":
            raise SaliencyError(f"it is no SVG: it starts with <{_local_name(root.tag)}>.")
        return cls(path, root)

    @property
    def size(self) -> tuple[float, float]:
        """Its height and width in CSS pixels."""
        height, width = (_css_pixels(self.root.get(side, "")) for side in ("height", "width"))
        if (box := self._view_box_size) is None:
            return height or _BROWSER_WINDOW[0], width or _BROWSER_WINDOW[1]
        if height and width:
            return height, width
        unsized = _UNSIZED_SIDE / max(box) if max(box) < _SMALLEST_VIEW_BOX else 1
        zoom = height / box[0] or width / box[1] or unsized
        return box[0] * zoom, box[1] * zoom

    def render(self, shape: Shape) -> Array:
        """Return it as uint8 RGBA of ``shape``, without the pictures that it only links to."""
        from resvg_py import svg_to_bytes

        if links := self._remove_links():
            logging.getLogger(__name__).warning(
                "%s links to %s, which is left out. Embed its pictures when you export it.",
                self.path.name,
                listing(links),
            )
        if self._view_box_size is None:
            self.root.set("viewBox", "0 0 {1} {0}".format(*self.size))
        self.root.attrib.update(height=str(shape[0]), width=str(shape[1]))
        has_text = any(_local_name(element.tag) == "text" for element in self.root.iter())
        png = svg_to_bytes(
            ElementTree.tostring(self.root, encoding="unicode"),
            dpi=_CSS_DPI,
            **(_fonts() if has_text else {}),
        )
        return np.asarray(Image.open(io.BytesIO(bytes(png))).convert("RGBA"))

    @property
    def _view_box_size(self) -> tuple[float, float] | None:
        sides = [*map(_css_pixels, self.root.get("viewBox", "").replace(",", " ").split()[2:])]
        return (sides[1], sides[0]) if len(sides) == 2 and all(sides) else None

    def _remove_links(self) -> list[str]:
        """Remove and return the references by which resvg would open a file of this computer."""
        links = []
        for element in self.root.iter():
            if _local_name(element.tag) in ("image", "feImage"):
                for name, target in list(element.items()):
                    if _local_name(name) == "href" and not _EMBEDDED.match(target.lstrip()):
                        links.append(element.attrib.pop(name))
        return links


def _local_name(name: str) -> str:
    return name.rpartition("}")[2]


def _css_pixels(length: str) -> float:
    """Return an absolute length, or 0 for one that is missing or relative."""
    found = _LENGTH.fullmatch(length)
    return float(found[1]) * _CSS_PIXELS.get(found[2].lower(), 0) if found else 0.0


@cache
def _fonts() -> dict[str, Any]:
    """Return resvg's font options. It would leave out text for which it finds no font."""
    from matplotlib import font_manager, get_data_path

    installed = set(font_manager.get_font_names())
    families = {
        option: next(name for name in names if name in installed)
        for option, names in _GENERIC_FONTS.items()
    }
    shipped = Path(get_data_path(), "fonts", "ttf").glob("DejaVu*.ttf")
    return {**families, "font_family": families["serif_family"], "font_files": [*map(str, shipped)]}

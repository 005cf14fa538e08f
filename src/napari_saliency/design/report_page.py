"""A report as one HTML page that needs no other file and runs no script."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from PIL import Image

from napari_saliency.core.files import PathLike, atomic_write
from napari_saliency.core.types import Array
from napari_saliency.design.captions import CAPTIONS
from napari_saliency.design.checks import Check
from napari_saliency.design.hotspots import HOTSPOT_DEGREES
from napari_saliency.design.overlay import HEATMAP_COLORS, color_levels
from napari_saliency.models.base import Model
from napari_saliency.regions.measure import compare_regions
from napari_saliency.study.results import Evaluation
from napari_saliency.vision.geometry import VIEW_DEGREES
from napari_saliency.vision.resample import resize

_HEATMAP_STEP = 3
"""Pixels of the preview to one of the heatmap, which the browser enlarges smoothly."""


@dataclass
class Section:
    """One picture's part of the page, with its pixels already compressed."""

    name: str
    size: tuple[int, int]
    """The picture's width and height."""
    canvas: tuple[int, int]
    """The preview's, in whose pixels the marks and outlines are."""
    picture: str
    heatmap: str
    hotspots: pd.DataFrame
    marks: Array
    regions: pd.DataFrame | None
    outlines: dict[str, list[Array]]
    scores: pd.DataFrame | None = None
    """Text by model and metric."""

    @classmethod
    def of(cls, check: Check) -> "Section":
        """Keep what the page shows of a check."""
        rows, columns = check.preview.shape[:2]
        zoom = np.divide((columns, rows), check.shape[::-1])
        small = resize(check.saliency, (-(-rows // _HEATMAP_STEP), -(-columns // _HEATMAP_STEP)))
        return cls(
            check.name,
            check.shape[::-1],
            (columns, rows),
            _data_uri(Image.fromarray(check.preview), "jpeg", quality=82),
            _heatmap_uri(color_levels(small, check.model.display_range)),
            check.hotspots,
            (check.hotspots[["x", "y"]].to_numpy() + 0.5) * zoom,
            check.regions,
            {
                name: [(curve[:, ::-1] + 0.5) * zoom for curve in curves]
                for name, curves in check.outlines.items()
            },
        )


@dataclass
class Page:
    """What a report holds."""

    title: str
    model: Model
    center_prior: bool = True
    pixels_per_degree: float | None = None
    sections: list[Section] = field(default_factory=list)
    failures: dict[Path, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """What is amiss with the regions."""
    evaluation: Evaluation | None = None

    def write(self, path: PathLike) -> None:
        """Write the page atomically. Every name in it is escaped."""
        pages = jinja2.Environment(
            loader=jinja2.PackageLoader("napari_saliency.design", "."),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        stream = pages.get_template("report.html").stream(
            page=self,
            settings=self._settings(),
            changes=_changes(self.sections),
            roc=self.evaluation and _roc_uri(self.evaluation),
            color_bar=_heatmap_uri(np.arange(256, dtype=np.uint8)[None]),
            captions=CAPTIONS,
        )
        with atomic_write(path) as file:
            stream.dump(file, "utf-8", "replace")

    def _settings(self) -> Mapping[str, str]:
        viewing = f"the long side spans {VIEW_DEGREES:g}°"
        if self.pixels_per_degree:
            viewing = f"{self.pixels_per_degree:g} pixels per degree"
        return {
            "Model": self.model.name,
            "Fingerprint": self.model.fingerprint,
            "Centre prior": "on, if the model has one" if self.center_prior else "off",
            "Viewing": viewing,
            "Hotspot radius": f"{HOTSPOT_DEGREES:g}°",
            "Made with": f"napari-saliency {version('napari-saliency')}",
        }


def _changes(sections: Sequence[Section]) -> pd.DataFrame | None:
    """Compare the regions, if there are just two pictures and they share a name."""
    tables = [section.regions for section in sections if section.regions is not None]
    if len(sections) == len(tables) == 2 and tables[0]["region"].isin(tables[1]["region"]).any():
        return compare_regions(*tables)
    return None


def _heatmap_uri(levels: Array) -> str:
    picture = Image.fromarray(levels)
    picture.putpalette((HEATMAP_COLORS * 255 + 0.5).astype(np.uint8).tobytes(), "RGBA")
    return _data_uri(picture, "png")


def _roc_uri(evaluation: Evaluation) -> str:
    file = io.BytesIO()
    evaluation.plot_roc().savefig(file, format="png", dpi=110)
    return _encode(file, "png")


def _data_uri(picture: Image.Image, kind: str, **options: Any) -> str:
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return _encode(file, kind)


def _encode(file: io.BytesIO, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"

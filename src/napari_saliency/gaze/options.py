"""The reader's options as text, for the command line and the widgets alike."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.files import PathLike
from napari_saliency.core.progress import Progress, silent
from napari_saliency.gaze.headings import MILLISECONDS
from napari_saliency.gaze.screen import ORIGINS, PLACEMENTS, UNITS, parse_placement, parse_size
from napari_saliency.gaze.vendors import ROLES

if TYPE_CHECKING:
    import pandas as pd

    from napari_saliency.gaze.layout import Images


class Option(NamedTuple):
    """An argument of ``read_fixations`` that is either one of ``choices`` or typed."""

    help: str
    choices: tuple[str, ...] = ()
    example: str = ""
    parse: Callable[[str], object] = str


def parse_columns(text: str) -> dict[str, str]:
    """Return the headings by role in text such as ``x=Gaze X, y=Gaze Y``.

    Examples
    --------
    >>> parse_columns("x=X (left, px), y = Y")
    {'x': 'X (left, px)', 'y': 'Y'}
    """
    pairs = [part.partition("=") for part in re.split(r"[,;](?=\s*\w+\s*=)", text)]
    if not all(heading.strip() for _, _, heading in pairs):
        raise SaliencyError(f"Name columns as in 'x=Gaze X, y=Gaze Y', not {text!r}.")
    return {role.strip().lower(): heading.strip() for role, _, heading in pairs}


READER_OPTIONS = {
    "image": Option("Which image it was, where the table names none.", example="NAME"),
    "columns": Option(
        f"The headings of columns that are not recognised. Roles: {', '.join(ROLES)}.",
        example="x=GazeX,y=GazeY",
        parse=parse_columns,
    ),
    "screen": Option(
        "The screen's width and height in pixels, where positions count from its corner.",
        example="1920x1080",
        parse=parse_size,
    ),
    "placement": Option(
        "Where the image was shown. "
        + "".join(f"{name}: {meaning}. " for name, meaning in PLACEMENTS.items())
        + "Or its left,top,width,height in the screen's pixels.",
        example="|".join([*PLACEMENTS, "L,T,W,H"]),
        parse=parse_placement,
    ),
    "units": Option("The unit of positions; normalized ones run from 0 to 1.", UNITS),
    "origin": Option(
        "Where positions count from; after center, the way that y points.", tuple(ORIGINS)
    ),
    "eye": Option("The eye to keep of two; by default the one tracked longer.", ("left", "right")),
    "duration_unit": Option("The unit of the table's durations.", tuple(MILLISECONDS)),
    "decimal": Option("The decimal mark, where 1,234 leaves it open.", (".", ",")),
    "sheet": Option("The sheet of a workbook in which several hold fixations.", example="NAME"),
}


def parse_options(texts: Mapping[str, str | None]) -> dict[str, Any]:
    """Turn the options that are not blank into arguments of ``read_fixations``."""
    given = {name: text.strip() for name, text in texts.items() if text and text.strip()}
    return {name: READER_OPTIONS[name].parse(text) for name, text in given.items()}


def read_for_images(
    tables: PathLike | Iterable[PathLike] | None,
    images: Images,
    options: Mapping[str, Any],
    progress: Progress = silent,
) -> pd.DataFrame | None:
    """Read ``tables``, or else the table that lies with ``images`` if there are options for it."""
    from napari_saliency.gaze.layout import find_gaze

    if not tables and options:
        tables = find_gaze(images)[0]
    if not tables:
        if options:
            raise SaliencyError(f"{', '.join(options)}: these describe a table, but none is given.")
        return None
    from napari_saliency.gaze.read import read_fixations

    return read_fixations(tables, images, **options, log=False, progress=progress)

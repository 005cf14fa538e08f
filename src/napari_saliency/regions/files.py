"""Regions from a file: named boxes, napari's saved Shapes, or a label image."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.files import PathLike
from napari_saliency.core.names import distinct, listing
from napari_saliency.core.progress import Progress, silent
from napari_saliency.core.types import Array
from napari_saliency.gaze.cells import is_summary, read_rows, with_numbers
from napari_saliency.gaze.names import match_names
from napari_saliency.gaze.sheets import NoHeaderError, open_sheet
from napari_saliency.gaze.vendors import Format
from napari_saliency.io.kinds import IMAGE_SUFFIXES
from napari_saliency.io.open import read_labels
from napari_saliency.regions.measure import LabelRegions, Regions
from napari_saliency.regions.polygons import shape_outline

_BOX = ["y", "x", "height", "width"]
_BOXES = Format(
    "boxes", {role: role for role in ("image", "name", *_BOX)}, needs=("name", "height", "width")
)
_SHAPES = Format(
    "napari Shapes",
    {
        "image": "image",
        "index": "index",
        "kind": "shape-type",
        "y": "axis-0",
        "x": "axis-1",
        "third axis": "axis-2",
    },
    needs=("index", "kind"),
)
_CORNERS = np.array([(0, 0), (0, 1), (1, 1), (1, 0)])


def read_regions(
    path: PathLike,
    images: Sequence[str],
    progress: Progress = silent,
    notes: list[str] | None = None,
) -> list[Regions | None]:
    """Return the regions that a file gives each of the named images.

    Parameters
    ----------
    path
        A CSV of boxes with the columns ``name, x, y, width, height``, where ``x`` and ``y``
        are the first column and row inside; a CSV of 2-D Shapes that napari saved; or a
        label image. The rows of a table with an ``image`` column apply to that image only,
        or to all where it is empty. Tables are read as those of fixations are.
    images
        The images' file names.
    notes
        Gains a sentence if rows name other images.
    """
    path = Path(path)
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return [LabelRegions(read_labels(path)).labels] * len(images)
    try:
        table = _read_table(path, progress)
        if table.empty:
            raise SaliencyError("it has a header, but no regions.")
        if "image" not in table:
            return [_polygons(table)] * len(images)
        found = match_names(table["image"].unique(), images)
        everywhere = table["image"] == ""
        if not found and not everywhere.any():
            raise SaliencyError(f"it names {listing(table['image'].unique())}, but no image.")
        others = [name for name in table["image"].unique() if name and name not in found]
        if others and notes is not None:
            notes.append(f"Left out the regions of other images: {listing(others)}.")
        owner = table["image"].map(found)
        return [_polygons(table[everywhere | (owner == i)]) or None for i in range(len(images))]
    except ValueError as error:
        raise SaliencyError(f"Cannot read regions from {path}: {error}") from error


def _read_table(path: Path, progress: Progress) -> pd.DataFrame:
    """Return a column for each role of the file's format."""
    try:
        sheet = open_sheet(path, {}, None, [_SHAPES, _BOXES], progress)
    except NoHeaderError as error:
        raise _wrong_columns(error.cells) from None
    header = sheet.header
    if header.format not in (_SHAPES, _BOXES) or "third axis" in header.positions:
        raise _wrong_columns(header.cells)
    own = {role: at for role, at in header.positions.items() if role in header.format.headings}
    sheet = replace(sheet, header=replace(header, positions=own))
    rows = read_rows(sheet, None, progress)
    return with_numbers(sheet, rows[~is_summary(rows)], None, progress)


def _wrong_columns(headings: Sequence[str]) -> SaliencyError:
    return SaliencyError(
        "it needs the columns name, x, y, width and height, or those of 2-D Shapes saved by "
        f"napari, and it has {listing(headings, 8)}."
    )


def _polygons(table: pd.DataFrame) -> dict[str, Array]:
    if "kind" in table:
        shapes = [rows for _, rows in table.groupby("index", sort=False)]
        return {
            f"Region {number}": shape_outline(
                rows["kind"].iloc[0].lower(), _numbers(rows[["y", "x"]])
            )
            for number, rows in enumerate(shapes, 1)
        }
    boxes = _numbers(table[_BOX])
    if (boxes[:, 2:] <= 0).any():
        raise SaliencyError("a width or a height is not positive.")
    if len(boxes) and (np.abs(boxes) <= 1).all() and (boxes % 1).any():
        raise SaliencyError("its boxes lie between 0 and 1, as fractions do. Give them in pixels.")
    corners = boxes[:, None, :2] - 0.5 + boxes[:, None, 2:] * _CORNERS
    return dict(zip(distinct(table["name"]), corners, strict=True))


def _numbers(columns: pd.DataFrame) -> Array:
    numbers = columns.to_numpy(float)
    if len(wrong := np.argwhere(~np.isfinite(numbers))):
        row, column = wrong[0]
        raise SaliencyError(
            f"line {columns.index[row]} has no number for {columns.columns[column]}."
        )
    return numbers

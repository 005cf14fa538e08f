"""Regions from a file: named boxes, napari's saved Shapes, or a label image."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from napari_saliency.analysis.polygons import shape_outline
from napari_saliency.analysis.regions import LabelRegions, Regions
from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.files import PathLike
from napari_saliency.core.limits import MAX_TABLE_BYTES, check_limit
from napari_saliency.core.names import distinct, listing
from napari_saliency.core.types import Array
from napari_saliency.gaze.names import match_names
from napari_saliency.vision.files import IMAGE_SUFFIXES, read_image

_BOX = ["y", "x", "height", "width"]
_VERTEX = ["axis-0", "axis-1"]
_CORNERS = np.array([(0, 0), (0, 1), (1, 1), (1, 0)])


def read_regions(path: PathLike, images: Sequence[str]) -> list[Regions | None]:
    """Return the regions that a file gives each of the named images.

    Parameters
    ----------
    path
        A CSV of boxes with the columns ``name, x, y, width, height``, where ``x`` and ``y``
        are the first column and row inside; a CSV of 2-D Shapes that napari saved; or a
        label image. The rows of a table with an ``image`` column apply to that image only,
        or to all where it is empty.
    images
        The images' file names.
    """
    path = Path(path)
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return [LabelRegions(read_image(path)).labels] * len(images)
    check_limit(path.name, path.stat().st_size, MAX_TABLE_BYTES, "bytes")
    try:
        table = pd.read_csv(path, dtype=str, keep_default_na=False, skipinitialspace=True)
        table = table.rename(columns=str.lower)
        if "image" not in table:
            return [_polygons(table)] * len(images)
        found = match_names(table["image"].unique(), images)
        everywhere = table["image"] == ""
        if not found and not everywhere.any():
            raise SaliencyError(f"it names {listing(table['image'].unique())}, but no image.")
        owner = table["image"].map(found)
        return [_polygons(table[everywhere | (owner == i)]) or None for i in range(len(images))]
    except ValueError as error:
        raise SaliencyError(f"Cannot read regions from {path}: {error}") from error


def _polygons(table: pd.DataFrame) -> dict[str, Array]:
    if {"index", "shape-type", *_VERTEX} <= set(table) and "axis-2" not in table:
        shapes = [rows for _, rows in table.groupby("index", sort=False)]
        return {
            f"Region {number}": shape_outline(rows["shape-type"].iloc[0], _numbers(rows[_VERTEX]))
            for number, rows in enumerate(shapes, 1)
        }
    if not {"name", *_BOX} <= set(table):
        raise SaliencyError(
            "it needs the columns name, x, y, width and height, or those of 2-D Shapes saved by "
            f"napari, and it has {listing(table.columns, 8)}."
        )
    boxes = _numbers(table[_BOX])
    if (boxes[:, 2:] <= 0).any():
        raise SaliencyError("a width or a height is not positive.")
    corners = boxes[:, None, :2] - 0.5 + boxes[:, None, 2:] * _CORNERS
    return dict(zip(distinct(table["name"]), corners, strict=True))


def _numbers(columns: pd.DataFrame) -> Array:
    numbers = columns.to_numpy(float)
    if not np.isfinite(numbers).all():
        raise SaliencyError("a coordinate is not a finite number.")
    return numbers

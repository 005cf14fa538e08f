"""How fixations and scanpaths look: one colour an observer, and area by duration."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.colors import hsv_to_rgb

from napari_saliency.core.types import Array
from napari_saliency.viewer.common.styles import OVERLAY

_USUAL_MS = 250
_USUAL_DEGREES = 0.5
_GOLDEN_TURN = 0.381966


class LayerPlan(NamedTuple):
    """A layer to be: ``style`` is for a new one only, and ``look`` follows its data."""

    role: str
    kind: str
    data: Array
    style: dict[str, Any]
    look: dict[str, Any]


def observer_colours(subjects: pd.Series) -> Array:
    """Return an RGBA row for each fixation; hues stay apart however many observers there are."""
    codes, names = subjects.factorize(use_na_sentinel=False)
    hues = (0.5 + _GOLDEN_TURN * np.arange(len(names))) % 1
    rgb = hsv_to_rgb(np.column_stack([hues, np.full_like(hues, 0.8), np.ones_like(hues)]))
    return np.column_stack([rgb, np.ones_like(hues)]).astype(np.float32)[codes]


def marks(rows: pd.DataFrame, coordinates: Array, colours: Array, degree: float) -> list[LayerPlan]:
    """Return the scanpaths and the points; ``degree`` is one degree in the ``coordinates``."""
    return [make(rows, coordinates, colours, degree) for make in (_scanpaths, _points)]


def _points(rows: pd.DataFrame, coordinates: Array, colours: Array, degree: float) -> LayerPlan:
    relative = (rows["duration_ms"].fillna(_USUAL_MS) / _USUAL_MS).clip(0.1, 25)
    look = {
        "features": rows.reset_index(drop=True),
        "size": np.sqrt(relative.to_numpy()) * _USUAL_DEGREES * degree,
        "face_color": colours * np.array([1, 1, 1, 0.5], np.float32),
        "border_color": colours,
    }
    style = {**OVERLAY, "opacity": 1, "border_width": 0.08}
    return LayerPlan("fixations", "points", coordinates, style, look)


def _scanpaths(rows: pd.DataFrame, coordinates: Array, colours: Array, degree: float) -> LayerPlan:
    """Join each observer's fixations with Vectors, which napari draws far faster than Shapes."""
    paths = rows.groupby(["image", "subject"], sort=False, dropna=False).ngroup().to_numpy()
    order = np.argsort(paths, kind="stable")
    joined = paths[order[:-1]] == paths[order[1:]]
    starts, ends = order[:-1][joined], order[1:][joined]
    vectors = np.stack([coordinates[starts], coordinates[ends] - coordinates[starts]], axis=1)
    look = {
        "features": rows[["subject"]].iloc[starts].reset_index(drop=True),
        "edge_color": colours[starts] if len(starts) else "white",
        "edge_width": degree / 20,
    }
    style = {**OVERLAY, "opacity": 0.7, "vector_style": "line"}
    return LayerPlan("scanpaths", "vectors", vectors, style, look)

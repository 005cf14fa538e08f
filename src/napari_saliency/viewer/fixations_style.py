"""How fixations and scanpaths look: one colour an observer, and area by duration."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import hsv_to_rgb

from napari_saliency.core.types import Array
from napari_saliency.viewer.styles import OVERLAY

POINTS_STYLE = {**OVERLAY, "opacity": 1, "border_width": 0.08}
SCANPATH_STYLE = {**OVERLAY, "opacity": 0.6, "vector_style": "line"}

_USUAL_MS = 250
_USUAL_DEGREES = 0.5
_GOLDEN_TURN = 0.381966


def observer_colours(subjects: pd.Series) -> Array:
    """Return an RGBA row for each fixation; hues stay apart however many observers there are."""
    codes, names = subjects.factorize(use_na_sentinel=False)
    hues = (0.5 + _GOLDEN_TURN * np.arange(len(names))) % 1
    rgb = hsv_to_rgb(np.column_stack([hues, np.full_like(hues, 0.8), np.ones_like(hues)]))
    return np.column_stack([rgb, np.ones_like(hues)]).astype(np.float32)[codes]


def points_look(rows: pd.DataFrame, colours: Array, degree: float) -> dict[str, Any]:
    """Return the arguments of a Points layer; ``degree`` is one degree in its coordinates."""
    relative = (rows["duration_ms"].fillna(_USUAL_MS) / _USUAL_MS).clip(0.1, 25)
    return {
        "features": rows.reset_index(drop=True),
        "size": np.sqrt(relative.to_numpy()) * _USUAL_DEGREES * degree,
        "face_color": colours * np.array([1, 1, 1, 0.5], np.float32),
        "border_color": colours,
    }


def scanpaths(
    rows: pd.DataFrame, coordinates: Array, colours: Array, degree: float
) -> tuple[Array, dict[str, Any]]:
    """Return a Vectors layer's data and arguments: a line to each observer's next fixation.

    Notes
    -----
    napari draws Vectors about ten times as fast as the same lines as Shapes.
    """
    paths = rows.groupby(["image", "subject"], sort=False, dropna=False).ngroup().to_numpy()
    order = np.argsort(paths, kind="stable")
    joined = paths[order[:-1]] == paths[order[1:]]
    starts, ends = order[:-1][joined], order[1:][joined]
    vectors = np.stack([coordinates[starts], coordinates[ends] - coordinates[starts]], axis=1)
    return vectors, {
        "features": rows[["subject"]].iloc[starts].reset_index(drop=True),
        "edge_color": colours[starts] if len(starts) else "white",
        "edge_width": degree / 20,
    }

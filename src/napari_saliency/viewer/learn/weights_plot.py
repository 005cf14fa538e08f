"""A trained model's weights, as a figure for a dock."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_BAR = "#e0603c"
_ROW_INCHES = 0.16
_MARGIN_INCHES = 0.5


def plot_weights(table: pd.DataFrame, figure: Figure, ink: str = "black") -> float:
    """Draw ``SvmModel.weights_table()`` into ``figure``, and return the inches of height it needs.

    Subbands get a grid of channel and scale against orientation. Other features get a
    bar for each group, as long as the norm of its weights.
    """
    figure.clear()
    oriented = table["orientation"].notna()
    bands = table[table["group"].isin(table["group"][oriented])]
    rows = [len(bands.groupby(["channel", "scale"])), table["group"].nunique()]
    heights = [_ROW_INCHES * count for count in rows if count]
    panels = list(figure.subplots(len(heights), height_ratios=heights, squeeze=False)[:, 0])
    if rows[0]:
        _draw_bands(bands, panels[0], ink)
    _draw_groups(table, panels[-1], ink)
    for axes in figure.axes:
        axes.set_facecolor("none")
        axes.tick_params(colors=ink, labelsize=8, length=0)
        axes.spines[:].set_visible(False)
    return sum(heights) + _MARGIN_INCHES * len(heights)


def _draw_bands(bands: pd.DataFrame, axes: Axes, ink: str) -> None:
    oriented = bands.dropna(subset="orientation")
    grid = oriented.pivot_table("weight", ["channel", "scale"], "orientation", "sum", sort=False)
    columns = [f"{angle}°" for angle in grid.columns]
    low = bands.drop(oriented.index).groupby("channel")["weight"].sum()
    if len(low):
        coarsest = grid.index.get_level_values("scale").max()
        grid["low"] = [low.get(c, np.nan) if s == coarsest else np.nan for c, s in grid.index]
        columns.append("low-pass")
    values = grid.to_numpy(float)
    peak = np.nanmax(np.abs(values)) or 1
    axes.imshow(values, cmap="coolwarm", vmin=-peak, vmax=peak, aspect="auto")
    digits = int(np.clip(1 - np.floor(np.log10(peak)), 0, 4))
    for (row, column), value in np.ndenumerate(values):
        if np.isfinite(value):
            shade = "white" if abs(value) > 0.75 * peak else "black"
            axes.text(
                column, row, f"{value:z.{digits}f}", ha="center", va="center", size=7, c=shade
            )
    axes.set_xticks(range(len(columns)), columns)
    axes.set_yticks(
        range(len(grid)), [f"{channel}, scale {scale}" for channel, scale in grid.index]
    )
    axes.set_title("Subband weights (red attracts gaze)", color=ink, size=9, loc="right")


def _draw_groups(table: pd.DataFrame, axes: Axes, ink: str) -> None:
    norms = table.groupby("group", sort=False)["weight"].agg(np.linalg.norm)
    axes.barh(norms.index, norms, color=_BAR)
    axes.invert_yaxis()
    axes.locator_params(axis="x", nbins=4)
    axes.set_title("Size of each group's weights", color=ink, size=9, loc="right")

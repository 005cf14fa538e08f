"""Pairing the rows of a table with images."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.names import counted, listing
from napari_saliency.core.types import Array
from napari_saliency.gaze.density import on_image
from napari_saliency.gaze.events import Tally
from napari_saliency.gaze.names import match_names
from napari_saliency.gaze.screen import Geometry, to_image_pixels
from napari_saliency.gaze.stimulus import Stimulus

_OFF_IMAGE = "fell off the image and will not be scored."


def pair_rows(
    table: pd.DataFrame, stimuli: Sequence[Stimulus]
) -> tuple[pd.DataFrame, dict[int, Array]]:
    """Check a table against images.

    Returns
    -------
    table
        The rows that belong to an image, with all five columns and their notes up to date.
    groups
        For each position in ``stimuli`` that has any, the positions of its rows.
    """
    tally = Tally(remarks=[n for n in table.attrs.get("notes", []) if not n.endswith(_OFF_IMAGE)])
    rows = _complete(table)
    rows = tally.drop(rows, ~np.isfinite(rows[["x", "y"]]).all(axis=1), "without a position")
    if rows.empty:
        raise SaliencyError("The table has no fixations.")
    rows, owners = _find_owners(rows, stimuli, tally)
    sizes = _sizes(stimuli, owners)
    if "screen" in table.attrs:
        _check_screen(sizes, table.attrs["screen"])
    rows = rows.reset_index(drop=True)
    rows.attrs = {"notes": tally.notes()}
    note_off_image(rows, sizes)
    if rows.attrs["off_image"] == len(rows):
        raise SaliencyError(
            "Every fixation lies off its image. If positions are on a screen, "
            "give its size and the placement."
        )
    return rows, pd.Series(owners).groupby(owners).indices


def image_sizes(
    rows: pd.DataFrame, stimuli: Sequence[Stimulus], tally: Tally
) -> tuple[pd.DataFrame, Array]:
    """Return the rows that belong to one of ``stimuli``, and (N, 2) its width and height."""
    rows, owners = _find_owners(rows, stimuli, tally)
    return rows, _sizes(stimuli, owners)


def note_off_image(table: pd.DataFrame, sizes: Array) -> None:
    """Count, in the table's ``attrs``, the rows that lie off images of these ``sizes``."""
    count = int((~on_image(table[["x", "y"]].to_numpy(), sizes)).sum())
    table.attrs["off_image"] = count
    if count:
        table.attrs["notes"].append(f"{counted(count, 'fixation')} {_OFF_IMAGE}")


def _complete(table: pd.DataFrame) -> pd.DataFrame:
    """Give a table that the user made the columns and types of one that was read."""
    if not {"x", "y"} <= set(table.columns):
        raise SaliencyError(f"A table needs the columns x and y, not {listing(table.columns, 20)}.")
    defaults = {"image": "", "subject": "", "duration_ms": np.nan}
    rows = table.assign(**{name: value for name, value in defaults.items() if name not in table})
    try:
        return rows.astype({"x": float, "y": float, "duration_ms": float})
    except (TypeError, ValueError) as error:
        raise SaliencyError(f"x, y and duration_ms must be numbers: {error}") from error


def _find_owners(
    rows: pd.DataFrame, stimuli: Sequence[Stimulus], tally: Tally
) -> tuple[pd.DataFrame, Array]:
    """Return the rows that belong to an image, and the position of each one's in ``stimuli``."""
    codes, distinct = pd.factorize(rows["image"], use_na_sentinel=False)
    names = ["" if pd.isna(name) else str(name) for name in distinct]
    if not any(names):
        if len(stimuli) > 1:
            raise SaliencyError(
                "The fixations name no image. Say which image it was, or name the column that does."
            )
        return rows.assign(image=stimuli[0].name), np.zeros(len(rows), np.intp)
    found = match_names(names, [stimulus.file_name for stimulus in stimuli])
    if not found:
        raise SaliencyError(
            f"The fixations match no image. They name {listing(names)}; "
            f"the images are {listing(stimulus.name for stimulus in stimuli)}."
        )
    owners = np.array([found.get(name, -1) for name in names])[codes]
    reason = "of other images"
    if len(stimuli) > 1:
        reason += f" ({listing((name for name in names if name not in found), 3)})"
    return tally.drop(rows, owners < 0, reason), owners[owners >= 0]


def _sizes(stimuli: Sequence[Stimulus], owners: Array) -> Array:
    sizes = np.zeros((len(stimuli), 2))
    for position in np.flatnonzero(np.bincount(owners)).tolist():
        sizes[position] = stimuli[position].shape[::-1]
    return sizes[owners]


def _check_screen(sizes: Array, screen: tuple[float, float] | None) -> None:
    """Refuse positions on a screen that the images did not fill, pixel for pixel."""
    unknown = np.broadcast_to(np.nan, sizes.shape)
    screens = np.broadcast_to(screen or np.nan, sizes.shape)
    known = Geometry(sizes, screens, unknown, unknown, unknown)
    to_image_pixels(
        sizes, known, on_screen=True, normalized=False, origin="top-left", placement=None
    )

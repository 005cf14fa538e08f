"""Keeping one eye's fixations where two were recorded."""

import numpy as np
import pandas as pd

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.names import listing
from napari_saliency.core.types import Array
from napari_saliency.gaze.recording import Tally
from napari_saliency.io.tables.cells import distinct_texts, map_texts

_NAMES = {"l": "left", "r": "right"} | dict.fromkeys(
    ["b", "binocular", "average", "cyclopean"], "both"
)


def keep_one_eye(rows: pd.DataFrame, wanted: str | None, tally: Tally) -> pd.DataFrame:
    """Keep the ``wanted`` eye, or else each observer's better one, and the other in its gaps.

    The better one is the tracker's own combination of both, or the one tracked for longer.
    """
    if "eye" not in rows or rows.empty:
        return rows
    eyes = map_texts(rows["eye"], _eye_name)
    if wanted:
        if not (eyes == wanted).any():
            raise SaliencyError(f"There is no {wanted} eye, only {listing(distinct_texts(eyes))}.")
        return tally.drop(rows, eyes != wanted, "of the other eye")
    if eyes.nunique() == 1:
        return rows
    codes, viewings = eyes.cat.codes.to_numpy(), pd.factorize(rows["viewing"])[0]
    lengths = rows.get("duration", pd.Series(0, rows.index)).fillna(0) + 1
    tracked = lengths.groupby([rows["subject"], codes], observed=True).transform("sum")
    merit = np.zeros((viewings.max() + 1, len(eyes.cat.categories)))
    merit[viewings, codes] = np.where(eyes == "both", np.inf, tracked)
    others = codes != merit.argmax(axis=1)[viewings]
    if "start" in rows and "duration" in rows:
        others &= ~_alone(rows, viewings, ~others)
    return tally.drop(rows, others, "of the eye that was tracked for less time")


def _eye_name(cell: str) -> str:
    word = cell.lower().removesuffix("eye").strip(" _").rpartition(" ")[2]
    return _NAMES.get(word, word)


def _alone(rows: pd.DataFrame, viewings: Array, better: Array) -> Array:
    """Mark the fixations during which none of the ``better`` eye's is under way."""
    starts = (rows["start"] - rows["start"].groupby(viewings).transform("min")).to_numpy()
    ends = starts + np.maximum(rows["duration"].to_numpy(), 1)
    timed = np.isfinite(ends)
    # Viewings are laid end to end on one time line, so that one search serves them all.
    shift = viewings * (ends[timed].max(initial=0) + 1)
    starts, ends = starts + shift, ends + shift
    order = np.flatnonzero(better & timed)
    order = order[np.argsort(starts[order])]
    busy_until = np.append(-np.inf, np.maximum.accumulate(ends[order]))
    return timed & (busy_until[np.searchsorted(starts[order], ends)] <= starts)

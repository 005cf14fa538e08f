"""The trial as the unit: one observer's one viewing of one image."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from napari_saliency.core.types import Array
from napari_saliency.gaze.recording import VARIABLE, Recording, Tally
from napari_saliency.gaze.roles import COLUMNS, GEOMETRY_COLUMNS, spellings
from napari_saliency.io.tables.cells import is_text, to_strings
from napari_saliency.io.tables.headings import find_columns

TRIAL_KEY = ["subject", "trial", "image"]
"""The columns that together tell one viewing, and so one scanpath, from all others."""

_BLOCKS = spellings("session block run phase repetition viewing", "id number nr no index")
"""Variables in each value of which the trials may be numbered anew."""
_CONDITIONS = "condition | task"
_ENOUGH_ROWS = 20
"""Fewer rows cannot show that a table is sorted by something else than trials."""
_SHUFFLED = 0.4
"""In a shuffled table time runs backward from half of the rows. Restarts make far fewer."""
_TRIAL_MS, _RECORDING_MS = 1_000, 60_000
"""A first fixation begins within a second of its image. One after a minute certainly does not
count from it."""


def fixation_numbers(table: pd.DataFrame) -> pd.Series:
    """Return each row's number in its viewing, from 1.

    Examples
    --------
    >>> looks = pd.DataFrame({"subject": "ann", "image": "cat", "trial": [1, 1, 2]})
    >>> fixation_numbers(looks).tolist()
    [1, 2, 1]
    """
    return table.groupby(TRIAL_KEY, sort=False, dropna=False, observed=True).cumcount() + 1


def variables(table: pd.DataFrame) -> list[str]:
    """Return the names of the columns that are the file's own variables."""
    return [name for name in table.columns if name not in (*COLUMNS, *GEOMETRY_COLUMNS)]


def group_codes(columns: Iterable[pd.Series | Array], length: int) -> Array:
    """Return an integer for each combination of values, from 0 in order of appearance."""
    codes = np.zeros(length, np.int64)
    for column in columns:
        if isinstance(column, pd.Series) and is_text(column):
            own = column.cat.codes.to_numpy()
        else:
            own = pd.factorize(column)[0]
        if codes.max(initial=0) > 2**31:
            codes = pd.factorize(codes)[0]
        codes = codes * (int(own.max(initial=0)) + 2) + own + 1
    firsts = run_starts(codes)  # Hashing only these is several times as fast.
    return np.repeat(pd.factorize(codes[firsts])[0], np.diff(firsts, append=length))


def run_starts(codes: Array) -> Array:
    """Return the positions at which a run of equal ``codes`` begins."""
    return np.flatnonzero(np.append(True, codes[1:] != codes[:-1])[: len(codes)])


def find_viewings(recording: Recording) -> Array:
    """Return an integer for each showing of an image to an observer.

    A new one begins where the trial or the block changes, where time or the fixations' numbers
    start again, and, in a table without trials, where an image comes back after another.
    """
    rows, own = recording.rows, recording.variables
    has_trials = "trial" in rows and (rows["trial"] != "").any()
    headings = list(own)
    blocks = find_columns(headings, _BLOCKS if has_trials else f"{_BLOCKS} | {_CONDITIONS}")
    keys = [rows[role] for role in ("subject", "session", "trial", "image") if role in rows]
    keys += [own[name] for name in [*(headings[at] for at in blocks), recording.surface] if name]
    group = group_codes(keys, len(rows))
    eye = [rows["eye"]] if "eye" in rows else []
    with_eye = group_codes([group, *eye], len(rows)) if eye else group

    # Follow each observer's each eye through the file.
    stream = group_codes([*([rows["subject"]] if "subject" in rows else []), *eye], len(rows))
    order = np.argsort(stream, kind="stable")
    sequence = _bridge_lone_blanks(with_eye[order], rows, order)
    lengths = np.diff(run_starts(sequence), append=len(rows))
    scattered = len(rows) >= _ENOUGH_ROWS and (lengths == 1).sum() > len(rows) / 2
    if has_trials or scattered:
        order = np.argsort(with_eye, kind="stable")
        sequence = with_eye[order]
    begins = np.zeros(len(rows), bool)
    begins[run_starts(sequence)] = True
    if recording.clock != "recording":
        begins |= _restarts(rows, order, begins)
    firsts = np.flatnonzero(begins)
    showing = pd.Series(firsts).groupby(sequence[firsts]).cumcount().to_numpy()
    codes = group_codes([group[order[firsts]], showing], len(firsts))
    viewings = np.empty(len(rows), np.int64)
    viewings[order] = np.repeat(codes, np.diff(firsts, append=len(rows)))
    return viewings


def find_onsets(recording: Recording, tally: Tally) -> pd.Series | float:
    """Return when each row's image appeared, on the clock of the rows."""
    rows = recording.rows
    times = rows.get("time", rows.get("start"))
    if times is None or (recording.clock == "trial" and "onset" not in rows):
        return 0.0
    spans = times.groupby(rows["viewing"].to_numpy(), sort=False)
    if "onset" in rows:
        # A table may give onsets on the recording's clock, and starts from each onset.
        on_that_clock = (times >= rows["onset"] - _TRIAL_MS).mean() >= 0.5 or rows["onset"].isna()
        if np.all(on_that_clock):
            return rows["onset"].fillna(spans.transform("min"))
    has_images = "image" in rows and (rows["image"] != "").any()
    known = recording.clock == "recording" and (has_images or recording.are_samples)
    if not known and not _clock_runs_on(rows, spans.min().to_numpy(), spans.max().to_numpy()):
        return 0.0
    if "time" not in rows:
        tally.remarks.append(
            "The file does not say when each image appeared, so start_ms counts from each "
            "trial's first fixation."
        )
    return spans.transform("min")


def in_order_of_time(rows: pd.DataFrame) -> pd.DataFrame:
    """Sort each viewing's fixations by their start or number; viewings stay where they are."""
    if (times := _order_values(rows)) is None:
        return rows
    viewings = rows["viewing"].to_numpy()
    slots = np.argsort(viewings, kind="stable")
    if not ((np.diff(times[slots]) < 0) & (np.diff(viewings[slots]) == 0)).any():
        return rows
    order = np.empty(len(rows), np.intp)
    order[slots] = np.lexsort((times, viewings))
    return rows.take(order)


def number_trials(rows: pd.DataFrame) -> pd.DataFrame:
    """Make ``trial`` the file's own number if that tells viewings apart, or else count them.

    The file's labels are then kept as the variable ``trial_label``.
    """
    viewings = group_codes([rows["viewing"].to_numpy()], len(rows))
    # Codes count up in order of appearance, so each new largest one is a viewing's first row.
    firsts = run_starts(np.maximum.accumulate(viewings))
    trials = rows[[role for role in TRIAL_KEY if role in rows]].take(firsts)
    if "trial" in trials and (trials["trial"] != "").any():
        labels = trials["trial"].cat.remove_unused_categories()
        if labels.cat.categories.str.fullmatch(r"-?\d{1,15}(\.0)?").all():
            numbers = labels.cat.categories.astype(float).to_numpy(np.int64)[labels.cat.codes]
            if not trials.assign(trial=numbers).duplicated().any():
                return rows.assign(trial=numbers[viewings])
        rows = rows.assign(**{VARIABLE + "trial_label": to_strings(rows["trial"])})
    numbers = trials.groupby("subject", observed=True).cumcount().to_numpy() + 1
    return rows.assign(trial=numbers[viewings])


def _bridge_lone_blanks(sequence: Array, rows: pd.DataFrame, order: Array) -> Array:
    """Give a lone row without an image to the viewing around it: a cell was only left empty."""
    if "image" not in rows or not (blank := (rows["image"] == "").to_numpy()[order]).any():
        return sequence
    lone = np.flatnonzero(blank[1:-1] & (sequence[:-2] == sequence[2:])) + 1
    sequence[lone] = sequence[lone - 1]
    return sequence


def _order_values(rows: pd.DataFrame) -> Array | None:
    """Return what rises through a viewing: times, or else the fixations' numbers."""
    for role in ("time", "start"):
        if role in rows and rows[role].notna().any():
            return rows[role].to_numpy()
    if "number" not in rows:
        return None
    numbers = pd.to_numeric(rows["number"].cat.categories.to_numpy(object), errors="coerce")
    return np.asarray(numbers, float)[rows["number"].cat.codes]


def _restarts(rows: pd.DataFrame, order: Array, begins: Array) -> Array:
    """Mark, in this ``order`` of rows, where time goes back to near a viewing's beginning."""
    if (times := _order_values(rows)) is None:
        return begins
    for role in {"valid", "fixation"} & set(rows):  # Other rows' times cannot be trusted.
        times = np.where(rows[role], times, np.nan)
    runs = np.cumsum(begins)
    times = times[order]
    if np.isnan(times).any():
        times = pd.Series(times).groupby(runs).ffill().to_numpy()
    backward = np.append(False, np.diff(times) < 0) & ~begins
    if not backward.any() or backward.sum() > _SHUFFLED * (~begins).sum():
        return begins
    earliest = pd.Series(times).groupby(runs).transform("min").to_numpy()
    return backward & (times - earliest <= (np.roll(times, 1) - earliest) / 2)


def _clock_runs_on(rows: pd.DataFrame, firsts: Array, lasts: Array) -> bool:
    """Say whether times count through a recording, given those of each viewing."""
    if not (timed := np.isfinite(firsts)).any():
        return False
    if np.median(np.abs(firsts[timed])) > _RECORDING_MS:
        return True
    viewings = group_codes([rows["viewing"].to_numpy()], len(rows))
    subjects = rows["subject"].cat.codes.to_numpy()[run_starts(np.maximum.accumulate(viewings))]
    order = np.lexsort((firsts, subjects))
    order = order[timed[order]]
    later = np.flatnonzero(np.diff(subjects[order]) == 0) + 1
    follows = firsts[order[later]] > lasts[order[later - 1]]
    return len(later) > 0 and follows.mean() > 0.5 and firsts[order[later]].max() >= _TRIAL_MS

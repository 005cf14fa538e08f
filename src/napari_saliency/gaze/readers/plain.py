"""Tables that people make themselves, whose headings and rows have to be guessed at."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from napari_saliency.gaze.questions import OpenQuestion
from napari_saliency.gaze.readers.formats import Format
from napari_saliency.gaze.readers.times import SHORTEST_SAMPLE_MS, typical_length, unit_that_fits
from napari_saliency.gaze.roles import (
    IMAGE_HEADINGS,
    LOOSE_SUBJECT_HEADINGS,
    SUBJECT_HEADINGS,
    TRIAL_HEADINGS,
    spellings,
)
from napari_saliency.gaze.screen import Coordinates
from napari_saliency.io.tables.cells import as_texts, distinct_texts
from napari_saliency.io.tables.headings import MILLISECONDS, find_columns

NAME = "plain table"

_FIXATION = (
    "{0} | fixation {0} | fix {0} | {0} fix | fixation point {0} | {0} pos | pos {0}"
    " | {0} position | position {0} | {0} coord | {0} coordinate | location {0} | mean {0}"
    " | avg {0} | {0} mean | {0} avg | center {0} | centroid {0}"
)
_GAZE = "gaze {0} | {0} gaze | gaze point {0} | gaze pos {0} | gaze position {0} | eye {0}"
_ONE_EYE = "{1} {0} | {0} {1} | {1} gaze {0} | gaze {1} {0} | gaze {0} {1} | {1} eye {0}"
_HEADINGS = {
    "image": f"{IMAGE_HEADINGS} | {spellings('scene photo', 'name file id')}",
    "subject": f"{SUBJECT_HEADINGS} | {LOOSE_SUBJECT_HEADINGS}",
    "trial": TRIAL_HEADINGS,
    "number": spellings("fixation fix", "index idx number num nr no n id order"),
    "duration": "duration | fixation duration | fix duration | fix dur | dur",
    "start": "start | start time | fixation start | fix start | fixation onset | fix onset"
    " | onset | onset time | t start | start timestamp",
    "end": "end | end time | fixation end | fix end | offset | offset time | t end | end timestamp",
    "time": "time | timestamp | t | sample time",
    "onset": "image onset | stimulus onset | stim onset | trial onset | trial start",
    "eye": "eye | eye used",
    "valid": "valid | is valid",
    "pixels_per_degree": "pixels per degree | px per degree | ppd",
}
_PLAIN = Format(
    NAME,
    _HEADINGS | {"x": _FIXATION.format("x"), "y": _FIXATION.format("y")},
    coordinates=Coordinates("either", units=None),
    duration_unit=None,
    rows=None,
    is_plain=True,
)
FORMATS = (
    _PLAIN,
    replace(_PLAIN, headings=_HEADINGS | {"x": _GAZE.format("x"), "y": _GAZE.format("y")}),
    replace(
        _PLAIN,
        headings=_HEADINGS
        | {axis: _ONE_EYE.format(axis, "left") for axis in "xy"}
        | {f"right_{axis}": _ONE_EYE.format(axis, "right") for axis in "xy"},
    ),
)

_EVENT_HEADINGS = spellings("event movement eyemovement gazeevent", "type name label class")
_MAYBE_EVENT_HEADINGS = "type | label | class | classification | category | kind | state"
_EYE_MOVEMENT = re.compile(
    r"e?fix|e?sac|e?blink|pso$|glissade|(smooth.?)?pursuit|unclassified|eyes ?not ?found", re.I
)
_SLOWEST_SAMPLE_MS = 50.0
"""The interval of a tracker well below 30 Hz, and far shorter than any typical fixation."""
_LONGEST_FIXATION_S = 3.0
"""Intervals up to this number may be the seconds between fixations, or their count."""
_ROWS_EXAMINED = 20_000


def is_fixation(event: str) -> bool:
    """Say whether an event's name is that of a fixation."""
    return event.lower().startswith(("fix", "efix")) or event.lower() == "f"


def find_events(variables: Mapping[str, pd.Series]) -> dict[str, pd.Series]:
    """Return the column of ``event`` kinds, if one's heading and values say that it is that.

    The values decide, since an experiment's own events may be called go and stop.
    """
    headings = list(variables)
    sure = find_columns(headings, _EVENT_HEADINGS)
    for at in sure + find_columns(headings, _MAYBE_EVENT_HEADINGS):
        kinds = distinct_texts(events := as_texts(variables[headings[at]]))
        known = sum(bool(_EYE_MOVEMENT.match(kind)) for kind in kinds)
        letters = {"f", "s"} <= {kind.lower() for kind in kinds} <= {"f", "s", "b"}
        if 2 * known > len(kinds) or (at in sure and (known or letters)):
            return {"event": events}
    return {}


def are_repeats(rows: pd.DataFrame) -> bool:
    """Say whether most rows only repeat a fixation, as in an export with a row for each sample."""
    if "duration" not in rows or not {"time", "start", "number"} & set(rows):
        return False
    roles = [role for role in ("x", "y", "duration", "start", "number") if role in rows]
    values = rows[:_ROWS_EXAMINED][roles].dropna(subset="x")
    return bool((values == values.shift()).all(axis=1).mean() >= 0.5)


def are_samples(rows: pd.DataFrame, units: Mapping[str, str]) -> bool:
    """Say whether rows are raw samples: they have no duration, and are close in time or place."""
    if "duration" in rows or "end" in rows:
        return False
    rows = rows[:_ROWS_EXAMINED]
    points = rows[["x", "y"]].to_numpy()
    points = points[np.isfinite(points).all(axis=1) & points.any(axis=1)]
    if len(points) < 2:
        return False
    steps = np.hypot(*np.diff(points, axis=0).T)
    step, spread = np.median(steps), np.hypot(*points.std(axis=0))
    # From one fixation to the next is about as far as fixations are spread.
    steady = step < 0.05 * spread
    if "time" not in rows:
        return len(points) >= 100 and steady and 0 < 10 * step < steps.max()
    if (interval := typical_length(rows["time"].diff().to_numpy())) is None:
        return False
    if units["time"] in MILLISECONDS:
        return interval * MILLISECONDS[units["time"]] <= _SLOWEST_SAMPLE_MS
    interval *= MILLISECONDS[unit_that_fits(interval, SHORTEST_SAMPLE_MS)]
    if interval > _SLOWEST_SAMPLE_MS:
        return False
    # Within one fixation, steps are small beside the screen, whose size positions hint at.
    if steady or step < 0.02 * np.abs(points).max():
        return True
    if interval <= _LONGEST_FIXATION_S and step > 0.3 * spread:
        return False
    raise OpenQuestion(
        "The rows are as close in time as samples, but as far apart as fixations. "
        "Give the rows: samples or fixations.",
        "rows",
        ["samples", "fixations"],
    )

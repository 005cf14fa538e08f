"""SensoMotoric Instruments: BeGaze's event files, event statistics and raw data."""

import re

import pandas as pd

from napari_saliency.gaze.readers.formats import ADDED_BY_USERS, Format
from napari_saliency.io.tables.cells import as_texts, is_text, map_texts

_STIMULUS = re.compile(r"# Message: (.+\.(?:bmp|gif|jpe?g|png|tiff?|avi|mp4|wmv))", re.IGNORECASE)
_MICROSECONDS_PER_MS = 1000


def _follow_messages(rows: pd.DataFrame) -> pd.DataFrame:
    """Take the image, and when it appeared, from the last message of the trial that names one."""
    texts = as_texts(rows.pop("message"))
    names = map_texts(texts, lambda text: found[1] if (found := _STIMULUS.fullmatch(text)) else "")
    appears = names != ""
    if not appears.any():
        return rows
    shown = pd.DataFrame({"image": names.astype(object)})
    if "start" in rows:
        starts = rows["start"].astype(object) if is_text(rows["start"]) else rows["start"]
        shown["onset_ms"] = pd.to_numeric(starts[appears], errors="coerce") / _MICROSECONDS_PER_MS
    shown = shown.where(appears)
    shown = (
        shown.groupby(rows["trial"], observed=True).ffill() if "trial" in rows else shown.ffill()
    )
    return rows.assign(**{**shown, "image": as_texts(shown["image"])})


_TRIAL = ADDED_BY_USERS | {"image": "Stimulus | Image"}

FORMATS = (
    Format(
        "SMI BeGaze events",
        # Every kind of event shares the table, and a message's text falls under End.
        {"x": "Location X", "y": "Location Y", "event": "Event Type", "eye": "Event Type"}
        | {"message": "End", "start": "Start", "duration": "Duration", "trial": "Trial"}
        | {"subject": _TRIAL["subject"], "image": "Stimulus"},
        needs=("event", "message"),
        duration_unit="us",
        time_unit="us",
        clock="recording",
        ignored="Event Type|Number|Dispersion|Image|Plane",
        prepare=_follow_messages,
    ),
    Format(
        "SMI BeGaze statistics",
        _TRIAL
        | {"x": "Fixation Position X", "y": "Fixation Position Y", "eye": "Eye L/R"}
        | {"duration": "Event Duration | Fixation Duration | Duration", "event": "Category"}
        | {"start": "Event Start Trial Time | Fixation Start"}
        | {"end": "Event End Trial Time | Fixation End"},
        time_unit="ms",
        rows="repeats",  # A fixation has a row for each area of interest that it hits.
    ),
    Format(
        "SMI BeGaze samples",
        _TRIAL
        | {"x": "L POR X | Point of Regard Left X", "y": "L POR Y | Point of Regard Left Y"}
        | {"right_x": "R POR X | Point of Regard Right X"}
        | {"right_y": "R POR Y | Point of Regard Right Y", "time": "RecordingTime | Time"},
        rows="samples",
        clock="recording",
        rank=1,
        ignored="[LRB] |Pupil|Point of|Gaze|Eye Pos|Index|Category|Time of",
    ),
)

"""Tobii: the data exports of Pro Lab, for screens and for glasses, and of Studio.

They have a row for each sample, which repeats the place and duration of its fixation.
``DACS``, ``ADCS`` and ``RCS`` in a heading mean the screen, and ``MCS`` the media on it.
"""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from napari_saliency.gaze.readers.formats import ADDED_BY_USERS, Format, Header, assign_roles
from napari_saliency.gaze.recording import VARIABLE
from napari_saliency.gaze.screen import Coordinates
from napari_saliency.io.tables.cells import is_text, where_text
from napari_saliency.io.tables.headings import find_columns, find_named

_MEASUREMENTS = (
    r"gaze|eye ?pos|eye openness|eyetracker|pupil|validity|gyro|accelero|magneto|distance|cam"
    r"|mouse|sensor|event|fixation ?point|mapped|assisted|manually|automatically|saccad|ungrouped"
    r"|(computer|local) ?timestamp|(absolute|relative)saccadic|average |media |recording (?!name)"
    r"|(presented|original) media|export ?date|eye movement"
)
_MAPPED_X = re.compile(r"mapped fixation x\s*(\[(.*)\])?", re.IGNORECASE)


def _without_event_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Leave out rows that log a key or a marker: they would look like a pause in the image."""
    if "message" not in rows:
        return rows
    marker = rows.pop("message") != ""
    no_place = rows["x"] == "" if is_text(rows["x"]) else rows["x"].isna()
    return rows[~(marker & no_place)]


def _at_the_corner(rows: pd.DataFrame) -> pd.DataFrame:
    """Studio's mapped points count from the media's corner, where its size is given."""
    return rows.assign(left=0.0, top=0.0) if "width" in rows else rows


def _on_the_snapshot(rows: pd.DataFrame) -> pd.DataFrame:
    """Keep the mapped rows. They are classified anew, so the scene's durations may not hold."""
    mapped = where_text(rows["x"], bool) if is_text(rows["x"]) else rows["x"].notna()
    rows = rows[mapped]
    if {"index", "scene_index", "time"} <= set(rows):
        starts, scene_starts = (
            np.diff(rows[role].cat.codes.to_numpy()) != 0 for role in ("index", "scene_index")
        )
        if (starts != scene_starts).any():
            rows = rows.drop(columns="duration", errors="ignore")
    return rows.drop(columns="scene_index", errors="ignore")


_RECORDING = {
    "subject": f"Participant name | {ADDED_BY_USERS['subject']}",
    "session": "Recording name | Recording",
    "trial": ADDED_BY_USERS["trial"],
    "time": "Recording timestamp",
}
_EVENTS = {
    "event": "Eye movement type",
    "index": "Eye movement type index",
    "duration": "Gaze event duration | Eye movement event duration",
}
_MEDIA = {
    "image": "Presented Media name | Presented Stimulus name | Media | Stimulus | Image",
    "message": "Event",
    "image_width": "Original Media width",
    "image_height": "Original Media height",
    "width": "Presented Media width",
    "height": "Presented Media height",
    "left": "Presented Media position X",
    "top": "Presented Media position Y",
    "screen_width": "Recording resolution width",
    "screen_height": "Recording resolution height",
}
_PRO_LAB = Format(
    "Tobii Pro Lab",
    _RECORDING | _EVENTS | _MEDIA | {"x": "Fixation point X", "y": "Fixation point Y"},
    rows="repeats",
    clock="recording",
    ignored=_MEASUREMENTS,
    prepare=_without_event_rows,
)
_STUDIO_HEADINGS = {
    "image": "MediaName | StimuliName | Image | Stimulus",
    "subject": _RECORDING["subject"],
    "session": "RecordingName",
    "event": "GazeEventType",
    "index": "FixationIndex",
    "duration": "GazeEventDuration | FixationDuration",
    "time": "RecordingTimestamp | Timestamp",
    "width": "MediaWidth",
    "height": "MediaHeight",
}
_STUDIO = replace(_PRO_LAB, name="Tobii Studio", time_unit="ms", prepare=None)
_GLASSES = replace(
    _PRO_LAB,
    name="Tobii Pro Lab snapshots",
    headings=_RECORDING | _EVENTS | {"scene_index": _EVENTS["index"]},
    coordinates=Coordinates("either"),
    prepare=_on_the_snapshot,
)

FORMATS = (
    replace(
        _STUDIO,
        headings=_STUDIO_HEADINGS | {"x": "FixationPointX (MCSpx)", "y": "FixationPointY (MCSpx)"},
        coordinates=Coordinates("image"),
    ),
    replace(
        _STUDIO,
        headings=_STUDIO_HEADINGS | {"x": "MappedFixationPointX", "y": "MappedFixationPointY"},
        prepare=_at_the_corner,
    ),
    replace(_PRO_LAB, needs=("left", "width")),
    replace(
        _PRO_LAB,
        headings={
            **_PRO_LAB.headings,
            "x": "Fixation point X (MCSnorm)",
            "y": "Fixation point Y (MCSnorm)",
        },
        coordinates=Coordinates("image", "normalized"),
    ),
    *(replace(_PRO_LAB, needs=(role,)) for role in ("event", "duration", "time", "width")),
    replace(
        _PRO_LAB,
        name="Tobii Pro Lab samples",
        headings=_RECORDING | _MEDIA | {"x": "Gaze point X", "y": "Gaze point Y"},
        needs=("time",),
        rows="samples",
        rank=1,
    ),
)


def match_snapshots(headings: list[str], named: Mapping[str, str]) -> list[Header]:
    """Return a header for each snapshot onto which the gaze of glasses was mapped.

    ``Fixation point X`` is then in the scene camera's video, which is not what was studied.
    """
    if "x" in named or not (mapped := list(filter(None, map(_MAPPED_X.fullmatch, headings)))):
        return []
    given = {role: find_named(headings, name) if name else [] for role, name in named.items()}
    common = assign_roles(_GLASSES, headings, given)
    headers = []
    for match in mapped:
        own = {
            "x": "Mapped fixation X",
            "y": "Mapped fixation Y",
            "event": "Mapped eye movement type",
            "index": "Mapped eye movement type index",
            "image_width": "Media width",
            "image_height": "Media height",
        }
        found = {
            role: find_columns(headings, name + (match[1] or "")) for role, name in own.items()
        }
        positions = common.positions | {role: at[0] for role, at in found.items() if at}
        if found["y"]:
            facts = {VARIABLE + "snapshot": match[2]} if match[2] else {}
            headers.append(replace(common, positions=positions, facts=facts))
    return headers

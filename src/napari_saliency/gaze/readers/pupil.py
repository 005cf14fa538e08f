"""Pupil Labs: the exports of Pupil Cloud (Neon, Invisible) and of Pupil Player (Core).

Cloud counts from the top left. Player's ``norm_pos`` counts from the bottom left.
"""

import re
from dataclasses import replace

from napari_saliency.gaze.readers.formats import ADDED_BY_USERS, Format
from napari_saliency.gaze.screen import Coordinates

SURFACE_FILE = re.compile(r"(?:fixations|gaze_positions)_on_surface_(.+)")
"""How Player names the file of each surface, which it keeps in a folder ``surfaces``."""

_CLOUD = ADDED_BY_USERS | {
    "subject": f"wearer name | {ADDED_BY_USERS['subject']} | recording id",
    "session": "section id",
    "valid": "fixation detected on surface | fixation detected in reference image",
    "duration": "duration [ms]",
    "start": "start timestamp [ns]",
}
_CLOUD_PIXELS = Format(
    "Pupil Cloud reference image",
    _CLOUD | {"x": "fixation x [px]", "y": "fixation y [px]"},
    needs=("valid",),
    coordinates=Coordinates("either"),
    clock="recording",
    ignored="end timestamp|fixation detected",
)
_PLAYER = Format(
    "Pupil Player surface",
    ADDED_BY_USERS
    | {"x": "norm_pos_x", "y": "norm_pos_y", "index": "fixation_id | id"}
    | {"valid": "on_surf | on_srf", "duration": "duration", "start": "start_timestamp"},
    needs=("valid",),
    coordinates=Coordinates("either", "normalized", "bottom-left"),
    time_unit="s",
    clock="recording",
    ignored="world_|base_data|[xy]_scaled|on_s|gaze_|eye_center|(start|end)_frame",
)
_SCENE = "Positions are in the scene camera's picture, which moves with the head."

FORMATS = (
    replace(
        _CLOUD_PIXELS,
        name="Pupil Cloud surface",
        headings=_CLOUD | {"x": "fixation x [normalized]", "y": "fixation y [normalized]"},
        needs=(),
        coordinates=Coordinates("either", "normalized"),
    ),
    _CLOUD_PIXELS,
    *(
        replace(
            _CLOUD_PIXELS,
            name="Pupil Cloud scene camera",
            needs=(role,),
            coordinates=Coordinates(),
            rank=2,
            remark=_SCENE,
        )
        for role in ("session", "start")
    ),
    _PLAYER,
    replace(
        _PLAYER,
        name="Pupil Player surface samples",
        headings=ADDED_BY_USERS
        | {"x": "x_norm", "y": "y_norm", "time": "gaze_timestamp", "valid": "on_surf | on_srf"},
        needs=("time", "valid"),
        rows="samples",
        rank=1,
    ),
    replace(
        _PLAYER,
        name="Pupil Player scene camera samples",
        headings=ADDED_BY_USERS | {"x": "norm_pos_x", "y": "norm_pos_y", "time": "gaze_timestamp"},
        needs=("time",),
        rows="samples",
        rank=3,
        remark=_SCENE,
    ),
    replace(_PLAYER, name="Pupil Player scene camera", needs=(), rank=2, remark=_SCENE),
)

"""Gazepoint Analysis: the ``_fixations`` and ``_all_gaze`` files of each user.

``FPOG`` is the fixation's point of gaze, in fractions of the screen, with its start and duration
in seconds. ``_all_gaze`` repeats it for each sample, as it grows. ``USER`` is not the observer:
it holds whatever marker the experiment last sent.
"""

from napari_saliency.gaze.readers.formats import ADDED_BY_USERS, Format
from napari_saliency.gaze.screen import Coordinates

FILE_ENDINGS = ("_fixations", "_all_gaze")
"""These follow the user's name. Where a user has both files, the first is read."""

FORMATS = (
    Format(
        "Gazepoint",
        ADDED_BY_USERS
        | {"x": "FPOGX", "y": "FPOGY", "start": "FPOGS", "duration": "FPOGD", "index": "FPOGID"}
        | {"valid": "FPOGV", "image": "MEDIA_NAME | Image | Stimulus", "session": "MEDIA_ID"},
        coordinates=Coordinates(units="normalized"),
        duration_unit="s",
        time_unit="s",
        ignored=r"CNT$|TIME|[BLRF]POG|[LR]P(C|D$|S$|V$|MM)|[LR]EYE|[LR]PUPIL|C[XYS]$|BK|PIX|VID_",
    ),
)

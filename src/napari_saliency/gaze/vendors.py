"""What each eye tracker calls its columns, and what its numbers mean.

To read another tracker's tables, add a :class:`Format` to :data:`FORMATS`.
"""

from collections.abc import Mapping
from dataclasses import dataclass

ROLES = {
    "image": "the image's name",
    "subject": "the observer",
    "x": "the position, to the right",
    "y": "the position, downward",
    "duration": "how long the fixation lasted",
    "start": "when it began; used with end where there is no duration",
    "end": "when it ended",
    "trial": "the trial or recording",
    "eye": "which eye, where both were recorded",
    "event": "the kind of event; only fixations are kept",
    "valid": "rows where this is 0 or false are dropped",
    "index": "the fixation's number, where it takes several rows",
}
"""The columns that a user can name."""

GEOMETRY = (
    *("left", "top", "center_x", "center_y", "width", "height"),
    *("image_width", "image_height", "screen_width", "screen_height"),
)
"""Columns that say where the image was shown, and the sizes of its file and of the screen."""

NUMBERS = frozenset({"x", "y", "duration", "start", "end", *GEOMETRY})


@dataclass(frozen=True)
class Format:
    """One kind of table."""

    name: str
    headings: Mapping[str, str]
    """Each role's headings, the best first, with ``|`` between them. Case, spaces and
    punctuation do not count, and a heading without a unit may have a usual one."""
    needs: tuple[str, ...] = ()
    """Roles besides x and y without which a table is not of this kind."""
    on_screen: bool = True
    """Whether positions count from the screen's corner, not the image's."""
    normalized: bool = False
    origin: str = "top-left"
    duration_unit: str | None = "ms"
    row_per_sample: bool = False


PLAIN = Format(
    "plain table",
    {
        "image": "image | image name | image file | image filename | image id | image path | img"
        " | stimulus | stimulus name | stimulus file | stimulus id | stimuli | stim | picture"
        " | pic | media | media name | filename | file",
        "subject": "subject | subject id | subject name | subject nr | participant | participant id"
        " | participant name | observer | observer id | subj | sub | user | user id | viewer",
        "x": "x | fixation x | fix x | x fix | fixation point x | x pos | pos x | x position"
        " | position x | x coord | x coordinate | location x | mean x | avg x",
        "y": "y | fixation y | fix y | y fix | fixation point y | y pos | pos y | y position"
        " | position y | y coord | y coordinate | location y | mean y | avg y",
        "duration": "duration | fixation duration | fix duration | fix dur | dur | duration ms",
        "start": "start | start time | onset | t start",
        "end": "end | end time | offset | t end",
        "trial": "trial | trial id | trial index | trial number",
        "eye": "eye | eye used",
        "event": "event type | eye movement type",
    },
    on_screen=False,
    duration_unit=None,
)

EYELINK_ASC = Format(
    "EyeLink ASC",
    {
        "image": "IMGLOAD",
        "x": "EFIX x",
        "y": "EFIX y",
        "duration": "EFIX duration",
        "eye": "EFIX eye",
        "trial": "EFIX trial",
        **{role: f"IMGLOAD {role}" for role in GEOMETRY},
    },
)

_PRO_LAB = {
    "image": "Presented Media name | Presented Stimulus name | Media | Stimulus",
    "subject": "Participant name | Participant",
    "trial": "Recording name | Recording",
    "event": "Eye movement type",
    "index": "Eye movement type index",
    "duration": "Gaze event duration | Eye movement event duration",
    "image_width": "Original Media width",
    "image_height": "Original Media height",
}
_PRO_LAB_SCREEN = _PRO_LAB | {
    "x": "Fixation point X",
    "y": "Fixation point Y",
    "left": "Presented Media position X",
    "top": "Presented Media position Y",
    "width": "Presented Media width",
    "height": "Presented Media height",
    "screen_width": "Recording resolution width",
    "screen_height": "Recording resolution height",
}
_PRO_LAB_MEDIA = _PRO_LAB | {"x": "Fixation point X (MCSnorm)", "y": "Fixation point Y (MCSnorm)"}
_STUDIO = {
    "image": "MediaName | StimuliName",
    "subject": "ParticipantName",
    "trial": "RecordingName",
    "event": "GazeEventType",
    "index": "FixationIndex",
    "duration": "GazeEventDuration | FixationDuration",
    "width": "MediaWidth",
    "height": "MediaHeight",
}
_PUPIL_CLOUD = {
    "subject": "wearer name | recording id",
    "trial": "section id",
    "duration": "duration [ms]",
    "valid": "fixation detected on surface | fixation detected in reference image",
}
_PUPIL_PIXELS = _PUPIL_CLOUD | {"x": "fixation x [px]", "y": "fixation y [px]"}

FORMATS = (
    Format(
        "EyeLink Data Viewer",
        {
            "subject": "RECORDING_SESSION_LABEL | DATA_FILE",
            "trial": "TRIAL_INDEX | TRIAL_LABEL",
            "x": "CURRENT_FIX_X",
            "y": "CURRENT_FIX_Y",
            "duration": "CURRENT_FIX_DURATION",
        },
    ),
    Format(
        "Tobii Studio",
        _STUDIO | {"x": "FixationPointX (MCSpx)", "y": "FixationPointY (MCSpx)"},
        on_screen=False,
        row_per_sample=True,
    ),
    Format(
        "Tobii Studio",
        _STUDIO | {"x": "MappedFixationPointX", "y": "MappedFixationPointY"},
        row_per_sample=True,
    ),
    Format("Tobii Pro Lab", _PRO_LAB_SCREEN, ("left", "width"), row_per_sample=True),
    Format("Tobii Pro Lab", _PRO_LAB_MEDIA, on_screen=False, normalized=True, row_per_sample=True),
    Format("Tobii Pro Lab", _PRO_LAB_SCREEN, ("event",), row_per_sample=True),
    Format("Tobii Pro Lab", _PRO_LAB_SCREEN, ("duration",), row_per_sample=True),
    Format(
        "SMI BeGaze events",
        # Messages share the table, and their text falls in the column of a fixation's end.
        {"x": "Location X", "y": "Location Y", "event": "Event Type", "eye": "Event Type"}
        | {"message": "End"},
        ("event", "message"),
        duration_unit="us",
    ),
    Format(
        "SMI BeGaze statistics",
        {
            "image": "Stimulus",
            "x": "Fixation Position X",
            "y": "Fixation Position Y",
            "duration": "Event Duration | Fixation Duration",
            "event": "Category",
            "eye": "Eye L/R",
        },
        row_per_sample=True,  # A fixation has a row for each area of interest that it hits.
    ),
    Format(
        "Gazepoint",
        {"x": "FPOGX", "y": "FPOGY", "duration": "FPOGD", "index": "FPOGID", "valid": "FPOGV"}
        | {"image": "MEDIA_NAME", "trial": "MEDIA_ID"},
        normalized=True,
        duration_unit="s",
    ),
    Format(
        "Pupil Cloud surface",
        _PUPIL_CLOUD | {"x": "fixation x [normalized]", "y": "fixation y [normalized]"},
        on_screen=False,
        normalized=True,
    ),
    Format("Pupil Cloud reference image", _PUPIL_PIXELS, ("valid",), on_screen=False),
    Format("Pupil Cloud scene camera", _PUPIL_PIXELS, ("trial",)),
    Format(
        "Pupil Player surface",
        {"x": "norm_pos_x", "y": "norm_pos_y", "index": "fixation_id", "valid": "on_surf"},
        ("valid",),
        on_screen=False,
        normalized=True,
        origin="bottom-left",
    ),
    PLAIN,
)
"""Tried in this order. For a role that it leaves out, each uses the headings of ``PLAIN``."""

TITLE_FACTS = (
    r"^(?:Subject|Participant):[ \t,;]*(?P<subject>[^\t,;\n]+)",
    r"^Stimulus:[ \t,;]*(?P<image>[^\t,;\n]+)",
    r"^(?:Screen resolution|Recording resolution|Calibration Area):"
    r"[ \t,;]*(?P<screen_width>\d+)[ \t,;x]+(?P<screen_height>\d+)",
)
"""What the lines above a header may say about every row."""

STIMULUS_MESSAGE = r"(?i)^# Message: (.+\.(?:bmp|gif|jpe?g|png|tiff?|avi|mp4|wmv))$"
"""How BeGaze's events name the stimulus that appears."""

MISSING_POSITIONS = (-999, -9999, -32768, 1e8)
"""Numbers that trackers and statistics programs write where a value is missing."""

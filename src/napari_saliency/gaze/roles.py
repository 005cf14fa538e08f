"""What the columns of a table of gaze can mean, and the headings that people give them."""

from itertools import product

COLUMNS = ["image", "subject", "x", "y", "duration_ms", "trial", "start_ms"]
"""The first columns of every table of fixations."""

GEOMETRY_COLUMNS = ["shown_left", "shown_top", "shown_width", "shown_height", "pixels_per_degree"]
"""Its last columns, where they are known: the image's box on the screen, in the screen's
pixels, and how many of the image's own pixels span a degree along a row."""

ROLES = {
    "image": "the image's name",
    "subject": "the observer",
    "x": "the position, to the right",
    "y": "the position, downward",
    "duration": "how long the fixation lasted",
    "start": "when it began",
    "end": "when it ended; used with start where there is no duration",
    "time": "when a sample was taken",
    "onset": "when the image appeared, on the clock of start or time",
    "trial": "the trial",
    "eye": "which eye, where both were recorded",
    "event": "the kind of event; only fixations are kept",
    "valid": "rows where this is 0 or false are dropped",
    "index": "the fixation's number, where it takes several rows",
}
"""The columns that a user can name."""

SCREEN_ROLES = (
    *("left", "top", "center_x", "center_y", "width", "height"),
    *("image_width", "image_height", "screen_width", "screen_height"),
    *("pixels_per_degree", "screen_cm", "distance_cm"),
)
"""Columns that say where the image was shown, the size of its file, and what the screen is like."""

SMALL_NUMBERS = frozenset({"x", "y", "duration", *SCREEN_ROLES})
LARGE_NUMBERS = frozenset({"start", "end", "time", "onset"})


def spellings(firsts: str, lasts: str) -> str:
    """Return the headings that are one of ``firsts``, alone or before one of ``lasts``.

    Examples
    --------
    >>> spellings("trial", "id nr")
    'trial | trial id | trial nr'
    """
    pairs = product(firsts.split(), ["", *lasts.split()])
    return " | ".join(" ".join(pair).strip() for pair in pairs)


_NUMBERED = "id number num nr no index idx code name label"

IMAGE_HEADINGS = (
    spellings("image img stimulus stim picture pic", "name file filename id path")
    + " | stimuli | media | media name | filename | file"
)
SUBJECT_HEADINGS = spellings("subject participant observer subj", _NUMBERED)
TRIAL_HEADINGS = spellings("trial", _NUMBERED + " n")
LOOSE_SUBJECT_HEADINGS = (
    spellings("sub ppt ppn pp vp viewer respondent user", _NUMBERED)
    + " | pid | sid | prolific pid | worker id | recording session label"
)
"""Headings that mean the observer only in a table that a person made."""

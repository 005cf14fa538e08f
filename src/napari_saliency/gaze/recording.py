"""What every reader returns, and the count of what is left out on the way."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from napari_saliency.core.names import counted
from napari_saliency.core.types import Array
from napari_saliency.gaze.questions import OpenQuestion
from napari_saliency.gaze.screen import Coordinates

VARIABLE = "variable:"
"""Starts the name of each column that is one of the file's own, so that none has a role's name."""


@dataclass
class Recording:
    """The rows of one file, under the names of their roles.

    ``rows`` has ``x`` and ``y``, and whichever the file gives of these:

    - categorical text: ``image``, ``subject``, ``trial``, ``session``, ``eye``, ``index``;
    - milliseconds: ``duration``, ``start``, a sample's ``time``, the image's ``onset``;
    - booleans: ``fixation`` (false for a saccade or a blink) and ``valid``;
    - ``viewing``, an integer for each showing of an image, if the reader knows them;
    - the :data:`~napari_saliency.gaze.roles.SCREEN_ROLES`, and variables.
    """

    rows: pd.DataFrame
    format: str
    coordinates: Coordinates
    are_samples: bool = False
    repeats: bool = False
    """Whether a fixation takes a row for each of its samples, or for each area that it hits."""
    clock: str = "unknown"
    """What its times count from: the ``recording``'s start, each ``trial``'s, or ``unknown``."""
    surface: str | None = None
    """The variable that names what gaze was mapped onto, which may or may not be the image."""
    columns: dict[str, str] = field(default_factory=dict)
    """The heading of each role."""
    preview: Callable[[], pd.DataFrame] | None = None
    sidecars: list[Path] = field(default_factory=list)
    """Other files that were read for it."""

    @property
    def variables(self) -> dict[str, pd.Series]:
        """The file's own columns, by heading."""
        names = (name for name in self.rows if name.startswith(VARIABLE))
        return {name.removeprefix(VARIABLE): self.rows[name] for name in names}

    def illustrate(self, question: OpenQuestion) -> None:
        """Give a question the first rows and the columns that were found."""
        question.columns = question.columns or self.columns
        if question.preview is None and self.preview:
            question.preview = self.preview()


@dataclass
class Tally:
    """What reading left out, and what it had to decide."""

    dropped: Counter[str] = field(default_factory=Counter)
    """Rows by the reason, which completes "Dropped 3 rows ..."."""
    remarks: list[str] = field(default_factory=list)

    def drop(self, rows: pd.DataFrame, unwanted: Array | pd.Series, reason: str) -> pd.DataFrame:
        """Return the other rows, and count the ``unwanted`` ones."""
        if not (count := int(np.count_nonzero(unwanted))):
            return rows
        self.dropped[reason] += count
        return rows[~unwanted]

    def notes(self) -> list[str]:
        """Return all of it as sentences."""
        counts = [f"Dropped {counted(n, 'row')} {reason}." for reason, n in self.dropped.items()]
        return [*dict.fromkeys(self.remarks), *counts]

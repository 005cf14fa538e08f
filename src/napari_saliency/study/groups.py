"""Dividing fixations into groups: by observer, condition, number, time or duration."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.names import counted, listing
from napari_saliency.core.types import Array
from napari_saliency.gaze.trials import group_codes
from napari_saliency.study.filters import find_column, matching, numbers_in
from napari_saliency.study.trials import Trials

By = str | Iterable[str] | None
"""One or several columns. ``"start_ms:250"`` cuts a column of numbers into bins of that width."""

BIN_WIDTHS = {"start_ms": 500.0, "duration_ms": 100.0}
"""Milliseconds, unless others are asked for: about two fixations, and a third of one."""


def names_in(by: By) -> tuple[str, ...]:
    """Return the columns of a ``by`` argument."""
    return (by,) if isinstance(by, str) else tuple(by or ())


def row_labels(table: pd.DataFrame) -> list[str]:
    """Return each row's values as one text."""
    texts = (
        (f"{v:g}" if isinstance(v, float) else str(v) for v in row)
        for row in table.astype(object).to_numpy()
    )
    return [", ".join(filter(None, row)) for row in texts]


@dataclass(frozen=True, eq=False)
class Groups:
    """The group of each fixation.

    Attributes
    ----------
    codes
        For each row of the trials, its group's row in ``table``, or -1 if it is in none.
    table
        A row for each group, with its value of each variable. A bin's value is its lower end.
        With no variable there is one group, of everything.
    notes
        What had no group.
    """

    codes: Array
    table: pd.DataFrame
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, trials: Trials, by: By) -> Self:
        """Group the fixations that pass the filter."""
        wanted = trials.kept & (trials.image_codes >= 0)
        columns = dict(_variable(trials, name) for name in names_in(by))
        if not columns:
            return cls(np.where(wanted, 0, -1), pd.DataFrame(index=[0]))
        # Numbers go in rising order, and names in the order of the files.
        coded = {
            name: pd.factorize(values, sort=pd.api.types.is_numeric_dtype(values))
            for name, values in columns.items()
        }
        known = np.all([codes >= 0 for codes, _ in coded.values()], axis=0)
        members = np.flatnonzero(wanted & known)
        if not len(members):
            raise SaliencyError(f"No fixation has a value of {listing(columns)}.")
        found = group_codes([codes[members] for codes, _ in coded.values()], len(members))
        examples = np.empty(found.max() + 1, np.intp)
        examples[found] = members
        order = np.lexsort([codes[examples] for codes, _ in reversed(coded.values())])
        codes = np.full(len(wanted), -1)
        codes[members] = np.argsort(order)[found]
        table = {name: values[own[examples[order]]] for name, (own, values) in coded.items()}
        lacking = int((wanted & ~known).sum())
        note = f"Left out {counted(lacking, 'fixation')} with no value of {listing(columns)}."
        return cls(codes, pd.DataFrame(table), (note,) if lacking else ())

    @property
    def by(self) -> list[str]:
        """The variables."""
        return list(self.table.columns)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def labels(self) -> list[str]:
        """Each group's values as text."""
        return row_labels(self.table)

    def find(self, group: Any) -> int:
        """Return the code of the group with this value, or with this tuple of values."""
        values = group if isinstance(group, tuple | list) else (group,)
        fits = np.full(len(self), len(values) == len(self.by))
        for name, value in zip(self.by, values, strict=False):
            fits &= self.table[name].isin(matching(self.table[name].unique(), value)).to_numpy()
        if not self.by:
            raise SaliencyError("The scores have no groups. Score with by= to compare some.")
        if fits.sum() != 1:
            raise SaliencyError(f"The groups are {listing(self.labels)}, not {group!r}.")
        return int(fits.argmax())

    def split_trials(self, trials: Trials) -> bool:
        """Say whether one trial's fixations can be in several groups."""
        return not set(self.by) <= {"subject", "trial", "image", *trials.trial_variables}


def _variable(trials: Trials, asked: str) -> tuple[str, Any]:
    """Return a variable's name, and its value for each row."""
    name, colon, width = (asked, "", "") if asked in trials.rows else asked.partition(":")
    column = find_column(trials.rows, name)
    if column == "image":
        return column, pd.Series([*trials.dataset.names, ""]).take(trials.image_codes)
    if not colon and column not in BIN_WIDTHS:
        return column, trials.rows[column]
    size = pd.to_numeric(width, errors="coerce") if colon else BIN_WIDTHS[column]
    if not 0 < size < np.inf:
        raise SaliencyError(f"The width of a bin must be a positive number, not {width!r}.")
    return column, np.floor(numbers_in(trials.rows, column) / size) * size

"""From a sheet's rows to one row for each fixation."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.names import counted, listing
from napari_saliency.core.progress import Progress
from napari_saliency.core.types import Array
from napari_saliency.gaze.cells import is_summary, map_texts, read_rows, with_numbers
from napari_saliency.gaze.headings import MILLISECONDS, Header
from napari_saliency.gaze.sheets import Sheet
from napari_saliency.gaze.vendors import (
    MISSING_POSITIONS,
    NUMBERS,
    STIMULUS_MESSAGE,
    TITLE_FACTS,
)

_NO_NAME = frozenset({"-", ".", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL", "None"})
_FALSE = frozenset({"0", "0.0", "0,0", "false", "no", "falsch", "faux", "falso"})
_MANY_AT_ZERO = 3
"""So many fixations at exactly (0, 0) are a tracker's mark for a lost eye."""
_EYES = {"l": "left", "r": "right", "b": "both", "binocular": "both", "average": "both"}


@dataclass
class Tally:
    """What reading left out, and what it had to decide."""

    dropped: Counter[str] = field(default_factory=Counter)
    """Rows by the reason, which completes "Dropped 3 rows ..."."""
    remarks: list[str] = field(default_factory=list)

    def drop(self, rows: pd.DataFrame, unwanted: Array | pd.Series, reason: str) -> pd.DataFrame:
        """Return the other rows, and count the ``unwanted`` ones."""
        if not (count := int(unwanted.sum())):
            return rows
        self.dropped[reason] += count
        return rows[~unwanted]

    def notes(self) -> list[str]:
        """Return all of it as sentences."""
        counts = [f"Dropped {counted(n, 'row')} {reason}." for reason, n in self.dropped.items()]
        return [*dict.fromkeys(self.remarks), *counts]


def read_events(
    sheet: Sheet,
    subject: str,
    tally: Tally,
    *,
    eye: str | None,
    duration_unit: str | None,
    decimal: str | None,
    progress: Progress,
) -> pd.DataFrame:
    """Return image, subject, x, y, duration_ms and any geometry, in the file's coordinates.

    ``subject`` stands in where the sheet names nobody. The image is '' where it names none.
    """
    header = sheet.header
    tally.remarks += header.remarks
    rows = _read_rows(sheet, tally, decimal, progress)
    rows = _add_title_facts(rows, sheet.title, subject)
    if "valid" in rows:
        invalid = map_texts(rows["valid"], lambda flag: flag.lower() in _FALSE).astype(bool)
        rows = tally.drop(rows, invalid, f"where {header.heading('valid')!r} is false")
    positions = rows[["x", "y"]].to_numpy()
    lost = (~np.isfinite(positions) | np.isin(positions, MISSING_POSITIONS)).any(axis=1)
    rows = tally.drop(rows, lost, "without a position")
    if (at_zero := (positions[~lost] == 0).all(axis=1)).sum() >= _MANY_AT_ZERO:
        rows = tally.drop(rows, at_zero, "at exactly (0, 0), the mark of a lost eye")
    unnamed = rows["image"].to_numpy() == ""
    if not unnamed.all():
        rows = tally.drop(rows, unnamed, "without an image")
    progress(0, 0, "Sorting out fixations")
    rows = rows.assign(duration_ms=_durations(rows, header, duration_unit, tally))
    rows = _one_eye(rows, eye, tally)
    if "index" in rows or header.format.row_per_sample:
        rows = tally.drop(rows, _is_continued(rows), "that repeat a fixation")
    return rows


def _read_rows(sheet: Sheet, tally: Tally, decimal: str | None, progress: Progress) -> pd.DataFrame:
    """Return the rows that are fixations, with numbers as floats and text stripped."""
    rows = read_rows(sheet, decimal, progress)
    if "image" in rows:
        rows["image"] = map_texts(rows["image"], lambda name: "" if name in _NO_NAME else name)
    rows = tally.drop(rows, is_summary(rows), "of totals")
    if "message" in rows:
        rows = _name_from_messages(rows)
    if "event" in rows:
        kept = map_texts(rows["event"], lambda kind: kind.lower().startswith(("fix", "efix")))
        rows = tally.drop(rows, ~kept.astype(bool), "that are not fixations")
    return with_numbers(sheet, rows, decimal, progress)


def _name_from_messages(rows: pd.DataFrame) -> pd.DataFrame:
    names = rows["message"].str.extract(STIMULUS_MESSAGE)[0]
    if names.isna().all():
        return rows
    names = names.groupby(rows["trial"]).ffill() if "trial" in rows else names.ffill()
    return rows.assign(image=names.fillna("").astype(object))


def _add_title_facts(rows: pd.DataFrame, title: str, subject: str) -> pd.DataFrame:
    facts = {"image": "", "subject": subject}
    for pattern in TITLE_FACTS:
        if found := re.search(pattern, title.replace('"', ""), re.IGNORECASE | re.MULTILINE):
            facts |= {role: text.strip() for role, text in found.groupdict().items()}
    for role, fact in facts.items():
        if role not in rows or (role not in NUMBERS and (rows[role].to_numpy() == "").all()):
            rows[role] = float(fact) if role in NUMBERS else pd.Series(fact, rows.index, object)
    return rows


def _durations(rows: pd.DataFrame, header: Header, unit: str | None, tally: Tally) -> pd.Series:
    role = "duration" if "duration" in rows else "end"
    if role not in rows:
        return pd.Series(np.nan, rows.index)
    lengths = rows[role] - rows.get("start", 0)
    lengths = lengths.where((lengths >= 0) & np.isfinite(lengths))
    stated = header.unit(role) if header.unit(role) in MILLISECONDS else None
    unit = unit or stated or header.format.duration_unit
    if unit is None:
        # Fixations last 50 to 2,000 ms and units are 1,000 apart, so only one unit can fit.
        typical = lengths[lengths > 0].median()
        unit = next((name for name, ms in MILLISECONDS.items() if typical * ms < 10_000), "ms")
        if unit != "ms":
            tally.remarks.append(f"Durations are about {typical:g}, so their unit must be {unit}.")
    return (lengths * MILLISECONDS[unit]).round(6)


def _one_eye(rows: pd.DataFrame, wanted: str | None, tally: Tally) -> pd.DataFrame:
    """Keep the ``wanted`` eye, or else each observer's better one, in trials that have it.

    The better one is the tracker's own combination of both, or the one tracked for longer.
    """
    if "eye" not in rows or rows.empty:
        return rows
    eyes = map_texts(rows["eye"], _eye_name)
    if wanted:
        if not (eyes == wanted).any():
            raise SaliencyError(f"There is no {wanted} eye, only {listing(eyes.unique())}.")
        return tally.drop(rows, eyes != wanted, "of the other eye")
    trials = rows.groupby([role for role in ("subject", "trial", "image") if role in rows]).ngroup()
    codes, names = pd.factorize(eyes, sort=True)
    tracked = (rows["duration_ms"].fillna(0) + 1).groupby([rows["subject"], codes]).transform("sum")
    merit = np.zeros((trials.max() + 1, len(names)))
    merit[trials, codes] = np.where(eyes == "both", np.inf, tracked)
    others = codes != merit.argmax(axis=1)[trials]
    return tally.drop(rows, others, "of the eye that was tracked for less time")


def _eye_name(cell: str) -> str:
    word = cell.lower().removesuffix("eye").strip(" _").rpartition(" ")[2]
    return _EYES.get(word, word)


def _is_continued(rows: pd.DataFrame) -> Array:
    """Mark all but the last row of each fixation, which has its final place and duration."""
    roles = [role for role in ("subject", "trial", "image", "index") if role in rows]
    keys = rows[roles].to_numpy()
    same = (keys[:-1] == keys[1:]).all(axis=1)
    unnumbered = rows["index"].to_numpy()[1:] == "" if "index" in rows else True
    values = rows[["x", "y", "duration_ms"]].fillna(0).to_numpy()
    same &= np.where(unnumbered, (values[:-1] == values[1:]).all(axis=1), True)
    return np.append(same, False)[: len(rows)]

"""Recognising a header: which format it belongs to, and which column has which role."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from napari_saliency.core.errors import SaliencyError
from napari_saliency.gaze.vendors import FORMATS, PLAIN, Format

MILLISECONDS = {"s": 1e3, "ms": 1.0, "us": 1e-3, "ns": 1e-6}
"""The length of each unit of time."""

_UNITS = {
    **dict.fromkeys(["px", "pix", "pixel", "pixels", "dacspx", "adcspx"], "px"),
    **dict.fromkeys(["norm", "normalized", "normalised"], "normalized"),
    **dict.fromkeys(["s", "sec", "secs", "seconds"], "s"),
    **dict.fromkeys(["ms", "msec", "milliseconds"], "ms"),
    **dict.fromkeys(["us", "μs", "microseconds"], "us"),
    "ns": "ns",
}


@dataclass(frozen=True)
class Header:
    """A recognised row of headings."""

    format: Format
    cells: Sequence[str]
    positions: dict[str, int]
    """The column of each role that the table has."""
    remarks: list[str]

    def heading(self, role: str) -> str:
        """Return the heading of a role's column."""
        return self.cells[self.positions[role]].strip()

    def unit(self, role: str) -> str:
        """Return the unit that a role's heading states, or an empty string."""
        return _split_unit(self.heading(role))[1]


def recognise(
    cells: Sequence[str],
    named: Mapping[str, str],
    formats: Sequence[Format] = FORMATS,
) -> Header | None:
    """Return the header that ``cells`` are, given the columns that the user ``named``."""
    keys = [_split_unit(cell) for cell in cells]
    given = {role: find_named(cells, heading) for role, heading in named.items()}
    if not all(given.values()):
        return None
    for format in formats:
        found = given if format is PLAIN else {}
        if all(
            found.get(role) or _find(keys, format.headings[role])
            for role in ("x", "y", *format.needs)
        ):
            return _assign(format, cells, keys, given)
    return None


def _assign(
    format: Format,
    cells: Sequence[str],
    keys: list[tuple[str, str]],
    given: dict[str, list[int]],
) -> Header:
    positions, remarks = {}, []
    for role in {**PLAIN.headings, **format.headings, **given}:
        own = [] if format is PLAIN else _find(keys, format.headings.get(role, ""))
        found = given.get(role) or own or _find(keys, PLAIN.headings.get(role, ""))
        if not found:
            continue
        first, *others = found
        positions[role] = first
        if role == "trial":  # Exports often have it twice, and either will do.
            continue
        if any(cells[other].strip() == cells[first].strip() for other in others):
            raise SaliencyError(f"Two columns are headed {cells[first].strip()!r}. Rename one.")
        if others and not own and keys[first][0] != role:
            choices = f"{cells[first].strip()!r} or {cells[others[0]].strip()!r}"
            if role in ("x", "y"):
                raise SaliencyError(f"{role} could be the column {choices}. Name the columns.")
            remarks.append(f"The {role} could be in the column {choices}; the first was used.")
    if "duration" in positions or not {"start", "end"} <= positions.keys():
        positions = {role: at for role, at in positions.items() if role not in ("start", "end")}
    # What a vendor says of its own columns does not hold for others that the user names.
    if positions["x"] not in _find(keys, format.headings["x"]):
        format = replace(format, normalized=False, origin="top-left")
    if "duration" in given:
        format = replace(format, duration_unit=None)
    return Header(format, cells, positions, remarks)


def _find(keys: list[tuple[str, str]], headings: str) -> list[int]:
    """Return the columns that have one of ``headings``, the best first."""
    wanted = [_split_unit(heading) for heading in headings.split("|") if heading]
    found = (
        position
        for name, unit in wanted
        for position, key in enumerate(keys)
        if key[0] == name and (key[1] == unit or (not unit and key[1] in _UNITS))
    )
    return list(dict.fromkeys(found))


def find_named(cells: Sequence[str], heading: str) -> list[int]:
    """Return the columns with a heading that the user gave, exactly or else loosely."""
    exact = [position for position, cell in enumerate(cells) if cell.strip() == heading.strip()]
    key = _split_unit(heading)
    return exact or [i for i, cell in enumerate(cells) if key[0] and _split_unit(cell) == key]


@lru_cache(maxsize=4096)
def _split_unit(heading: str) -> tuple[str, str]:
    """Return the letters and digits of a heading, and its unit.

    Examples
    --------
    >>> _split_unit("Gaze event duration [µs]"), _split_unit("X_pix"), _split_unit("durations")
    (('gazeeventduration', 'us'), ('x', 'px'), ('durations', ''))
    """
    name, *bracket = re.split(r"[(\[]", heading.casefold(), maxsplit=1)
    words = re.findall(r"[^\W_]+", name)
    unit = re.sub(r"[\W_]", "", "".join(bracket))
    if not unit and len(words) > 1 and words[-1] in _UNITS:
        unit = words.pop()
    return "".join(words), _UNITS.get(unit, unit)

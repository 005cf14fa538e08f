"""Describing a kind of table, and recognising its header."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from napari_saliency.core.errors import SaliencyError
from napari_saliency.gaze.questions import OpenQuestion
from napari_saliency.gaze.roles import SUBJECT_HEADINGS, TRIAL_HEADINGS
from napari_saliency.gaze.screen import Coordinates
from napari_saliency.io.tables.headings import find_columns, find_named, split_unit

ADDED_BY_USERS = {"subject": SUBJECT_HEADINGS, "trial": TRIAL_HEADINGS, "image": "image | stimulus"}
"""Columns that people add to a tracker's export, as when they join several."""


@dataclass(frozen=True)
class Format:
    """One kind of table."""

    name: str
    headings: Mapping[str, str]
    """Each role's headings, the best first, with ``|`` between them. Case, spaces and
    punctuation do not count, and a heading without a unit may have a usual one. With the
    roles ``right_x`` and ``right_y``, ``x`` and ``y`` are the left eye's."""
    needs: tuple[str, ...] = ()
    """Roles besides x and y without which a table is not of this kind."""
    coordinates: Coordinates = field(default_factory=Coordinates)
    duration_unit: str | None = "ms"
    time_unit: str | None = None
    """None where it varies, and is worked out from the times."""
    rows: str | None = "fixations"
    """``fixations``; ``repeats``, if one takes several rows; ``samples``; None if they vary."""
    clock: str = "unknown"
    """See :class:`~napari_saliency.gaze.recording.Recording`."""
    rank: int = 0
    """Of the files that one program exports together, those of the lowest rank are read."""
    ignored: str | None = None
    """Matches the start of headings that are measurements, not variables of the trial."""
    prepare: Callable[[pd.DataFrame], pd.DataFrame] | None = None
    """Does what is peculiar to the format, on columns by role whose numbers may still be text."""
    remark: str | None = None
    """What its user should know."""
    is_plain: bool = False
    """Whether a person chose the headings, so that they are guessed at."""


@dataclass(frozen=True)
class Header:
    """Where one stream of gaze is in a table: that of one eye, or that on one snapshot."""

    format: Format
    positions: dict[str, int]
    """The column of each role that the table has."""
    facts: Mapping[str, str] = field(default_factory=dict)
    """Columns that have one text in every row of the stream."""
    remarks: Sequence[str] = ()


def match_format(format: Format, headings: list[str], named: Mapping[str, str]) -> list[Header]:
    """Return a header for each eye if ``headings`` are of this format, and otherwise none.

    ``named`` has the headings that the user gave by role, and '' for a role that has none.
    """
    given = {role: find_named(headings, name) if name else [] for role, name in named.items()}
    for role in ("x", "y", *format.needs):
        if not (format.is_plain and given.get(role)) and not _find(format, headings, role):
            return []
    header = assign_roles(format, headings, given)
    positions = header.positions
    right = {role: positions.pop(f"right_{role}", None) for role in ("x", "y")}
    if right["x"] is None or right["y"] is None or "x" in given:
        return [header]
    positions.pop("eye", None)
    other = positions | {"x": right["x"], "y": right["y"]}
    return [
        replace(header, facts={"eye": "left"}),
        replace(header, positions=other, facts={"eye": "right"}),
    ]


def assign_roles(format: Format, headings: list[str], given: Mapping[str, list[int]]) -> Header:
    """Return the column of each role: the one that the user has ``given``, or the best."""
    positions: dict[str, int] = {}
    remarks = []
    taken = {found[0] for found in given.values() if found}
    for role in {**format.headings, **given}:
        own = [at for at in _find(format, headings, role) if at not in taken]
        if not (found := given.get(role, own)):
            continue
        first, *others = (headings[at].strip() for at in found)
        positions[role] = found[0]
        if role == "trial":  # Exports often have it twice, and either will do.
            continue
        if first in others:
            raise SaliencyError(f"Two columns are headed {first!r}. Rename one.")
        if others and format.is_plain and split_unit(first)[0] != role:
            choices = f"{first!r} or {others[0]!r}"
            if role in ("x", "y"):
                message = f"{role} could be the column {choices}. Name the columns."
                raise OpenQuestion(message, "columns", dict.fromkeys([first, *headings]), "xy")
            if role in ("image", "subject", "duration"):
                remarks.append(f"The {role} could be in the column {choices}; the first was used.")
    # What a vendor says of its own columns does not hold for others that the user names.
    if "x" in given and positions["x"] not in _find(format, headings, "x"):
        coordinates = Coordinates(format.coordinates.frame, units=None)
        format = replace(format, coordinates=coordinates)
    if "duration" in given:
        format = replace(format, duration_unit=None)
    if given.keys() & {"start", "time"}:
        format = replace(format, time_unit=None)
    return Header(format, positions, remarks=remarks)


def _find(format: Format, headings: list[str], role: str) -> list[int]:
    return find_columns(headings, format.headings.get(role, ""))

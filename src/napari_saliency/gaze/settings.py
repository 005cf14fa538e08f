"""What a user says about a recording, checked once."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.names import listing
from napari_saliency.gaze.roles import ROLES
from napari_saliency.gaze.screen import ORIGINS, UNITS, Placement, check_numbers, check_placement
from napari_saliency.io.tables.headings import MILLISECONDS

CHOICES: dict[str, tuple[str, ...]] = {
    "units": UNITS,
    "origin": tuple(ORIGINS),
    "eye": ("left", "right"),
    "rows": ("fixations", "samples"),
    "duration_unit": tuple(MILLISECONDS),
    "time_unit": tuple(MILLISECONDS),
    "decimal": (".", ","),
}
"""The values of each setting that is chosen from a list."""


@dataclass
class Settings:
    """The options of :func:`~napari_saliency.read_fixations`, which describes them."""

    image: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    image_size: Sequence[float] | None = None
    screen: Sequence[float] | None = None
    placement: Placement | None = None
    screen_cm: float | None = None
    distance_cm: float | None = None
    pixels_per_degree: float | None = None
    units: str | None = None
    origin: str | None = None
    eye: str | None = None
    rows: str | None = None
    sampling_rate: float | None = None
    duration_unit: str | None = None
    time_unit: str | None = None
    decimal: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        self.columns = dict(_check_columns(self.columns))
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) is not None and value not in choices:
                raise SaliencyError(f"{name} must be one of {listing(choices, 9)}, not {value!r}.")
        if isinstance(self.screen_cm, list | tuple) and len(self.screen_cm) == 2:
            self.screen_cm = self.screen_cm[0]  # Pixels are square, so the height adds nothing.
        for name in ("screen_cm", "distance_cm", "pixels_per_degree", "sampling_rate"):
            if (value := getattr(self, name)) is not None:
                check_positive(name, value)
        if self.distance_cm is not None and self.screen_cm is None:
            raise SaliencyError("The distance gives degrees only with the screen's width in cm.")
        self.screen, self.image_size = (
            None if size is None else check_numbers(size, 2, "A size is a width and a height")
            for size in (self.screen, self.image_size)
        )
        self.placement = None if self.placement is None else check_placement(self.placement)


def check_positive(name: str, value: object) -> None:
    """Refuse a setting that is not a positive, finite number."""
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise SaliencyError(f"{name} must be a positive number, not {value!r}.")


def _check_columns(columns: Mapping[str, str | None]) -> Iterable[tuple[str, str]]:
    for role, heading in columns.items():
        if (known := role.removesuffix("_ms")) not in ROLES:
            raise SaliencyError(
                f"A column cannot have the role {role!r}. The roles are {', '.join(ROLES)}."
            )
        if known in ("x", "y") and heading in (None, ""):
            raise SaliencyError(f"Name a column for {known}.")
        yield known, "" if heading is None else str(heading)

"""The parameters of a search, checked once."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from napari_saliency.core.errors import SaliencyError

MODES = ("auto", "orientation", "colour", "grey")

_RANGES = {
    "delta": (0.1, 300),
    "epsilon1": (0, 180),
    "epsilon2": (0, 90),
    "radius": (2, math.inf),
    "min_size": (2, math.inf),
    "neighbours": (1, 64),
    "seed": (0, math.inf),
}
_WHOLE = ("min_size", "neighbours", "seed")
_OPTIONAL = ("radius", "min_size", "neighbours")


@dataclass(frozen=True)
class Settings:
    """The parameters that :func:`~napari_saliency.cliques.find.find_cliques` describes."""

    mode: str = "auto"
    delta: float = 30.0
    epsilon1: float = 0.0
    epsilon2: float = 20.0
    radius: float | None = None
    min_size: int | None = None
    neighbours: int | None = 4
    seed: int = 0

    def __post_init__(self) -> None:
        if self.mode not in MODES:
            raise SaliencyError(f"mode must be one of {', '.join(MODES)}, not {self.mode!r}.")
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            if value is None and name in _OPTIONAL:
                continue
            numeric = isinstance(value, Integral if name in _WHOLE else Real)
            if not (numeric and math.isfinite(value) and low <= value <= high):
                kind = "a whole number" if name in _WHOLE else "a number"
                limits = f"from {low} to {high}" if high < math.inf else f"of at least {low}"
                raise SaliencyError(f"{name} must be {kind} {limits}, not {value!r}.")

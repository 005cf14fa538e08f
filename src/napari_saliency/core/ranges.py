"""The ranges of numeric arguments, which checks and controls share."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from napari_saliency.core.errors import SaliencyError


@dataclass(frozen=True)
class Range:
    """Finite numbers from ``low`` to ``high``; only whole ones, if ``low`` is an int."""

    low: float
    high: float = math.inf
    description: str = ""

    def check(self, name: str, value: Any) -> None:
        """Raise a :class:`SaliencyError` unless ``value`` lies in the range."""
        low, high, whole = self.low, self.high, isinstance(self.low, int)
        numeric = isinstance(value, Integral if whole else Real)
        if not (numeric and low <= value <= high and value != math.inf):
            kind = "a whole number" if whole else "a number"
            limits = f"from {low:g} to {high:g}" if high < math.inf else f"of at least {low:g}"
            raise SaliencyError(f"{name} must be {kind} {limits}, not {value!r}.")


SEED = Range(0)

"""The columns of the tables that people read, in the widget and in the report."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from napari_saliency.design.findings import STABILITY_NOTE
from napari_saliency.design.hotspots import HOTSPOT_DEGREES

_MISSING = "–"


class Column(NamedTuple):
    """How one column of a table is shown."""

    key: str
    heading: str
    meaning: str
    style: str | Callable[[float], str] = ""
    """A format specification, or a function that formats a value."""
    interval: tuple[str, str] | None = None
    """The columns of its bounds, which are shown below it in percentage points."""

    def text(self, row: pd.Series) -> str:
        """Format the value in one row."""
        if pd.isna(value := row.get(self.key)):
            return _MISSING
        return self.style(value) if callable(self.style) else format(value, self.style)

    def bounds(self, row: pd.Series) -> str:
        """Format the interval in one row, if it has one."""
        if self.interval is None or pd.isna(row.get(self.interval[0])):
            return ""
        return " to ".join(f"{100 * row[key]:z.1f}".replace("-", "−") for key in self.interval)

    def margin(self, row: pd.Series) -> str:
        """Format the interval more briefly, as its half-width."""
        if self.interval is None or not self.bounds(row):
            return ""
        return f"± {100 * max(abs(row[key] - row[self.key]) for key in self.interval):.1f}"


def _chance(chance: float) -> str:
    """Format a chance that was counted over simulated observers, and so is never certain."""
    return "<1%" if chance < 0.01 else ">99%" if chance > 0.99 else f"{chance:.0%}"


def _points(change: float) -> str:
    return f"{100 * change:+z.1f}".replace("-", "−")


def _share(suffix: str, heading: str, meaning: str) -> Column:
    bounds = f"attention_low{suffix}", f"attention_high{suffix}"
    return Column(
        f"attention_share{suffix}", heading, f"{meaning} {STABILITY_NOTE}", "z.1%", bounds
    )


REGION = Column("region", "Region", "The region's name.")
VERSION = Column("version", "Version", "Which version of the design.")
RANK = Column("rank", "Rank", "1 is the strongest.", ".0f")
X = Column("x", "x", "Pixels from the left.", "z.0f")
Y = Column("y", "y", "Pixels from the top.", "z.0f")
NEARBY = Column(
    "attention_share", "Attention", f"The share of the map within {HOTSPOT_DEGREES:g}°.", "z.1%"
)
PEAK = Column("peak", "Peak", "The map's highest value here.", "z.2f")
ATTENTION = _share("", "Attention", "The share of the whole map that lies here.")
ATTENTION_A = _share("_a", "A", "The share of attention in the first version.")
ATTENTION_B = _share("_b", "B", "The share of attention in the second version.")
BEFORE, AFTER = ATTENTION_A._replace(heading="Before"), ATTENTION_B._replace(heading="After")
AREA = Column("area_share", "Area", "The share of the image that it covers.", "z.1%")
PER_AREA = Column("share_per_area", "Per area", "Attention over area: 1 is chance.", "z.2f")
VERSUS_CHANCE = Column("versus_chance", "Against chance", "Its attention against its area.")
SEEN_IN_3 = Column("seen_in_3", "First 3", "The chance of a look within 3 fixations.", _chance)
SEEN_IN_10 = Column("seen_in_10", "First 10", "The chance of a look within 10 fixations.", _chance)
CHANGE = Column(
    "attention_share_change",
    "Change",
    f"The change from the first version, in percentage points. {STABILITY_NOTE}",
    _points,
    ("change_low", "change_high"),
)
VERDICT = Column("verdict", "Verdict", "Whether the change is beyond its interval.")
VERSUS_BEST = Column("versus_best", "Against the best", "Whether it is clearly below the first.")

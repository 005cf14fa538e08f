"""Headings, explanations and number formats for the tables that people read."""

from typing import NamedTuple

import pandas as pd


class Caption(NamedTuple):
    """How one column is shown."""

    heading: str
    meaning: str
    style: str = ""

    def text(self, value: object) -> str:
        """Format one cell."""
        return "–" if pd.isna(value) else format(value, self.style)


CAPTIONS = {
    "region": Caption("Region", "The region's name."),
    "image": Caption("Image", "Which of the two images."),
    "rank": Caption("Rank", "1 is the strongest.", ".0f"),
    "x": Caption("x", "Pixels from the left.", "z.0f"),
    "y": Caption("y", "Pixels from the top.", "z.0f"),
    "attention_share": Caption("Attention", "The share of the whole map that lies here.", "z.1%"),
    "area_share": Caption("Area", "The share of the image that it covers.", "z.1%"),
    "share_per_area": Caption("Per area", "Attention over area: 1 is chance.", "z.2f"),
    "peak": Caption("Peak", "The map's highest value here.", "z.2f"),
    "attention_share_a": Caption("A", "The share of attention in image A.", "z.1%"),
    "attention_share_b": Caption("B", "The share of attention in image B.", "z.1%"),
    "attention_share_change": Caption("B − A", "The change, in percentage points.", "+z.1%"),
    "share_per_area_change": Caption("Δ per area", "The change in attention over area.", "+z.2f"),
}

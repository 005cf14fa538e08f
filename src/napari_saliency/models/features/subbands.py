"""Buzatu's features: the energy in each subband of each opponent channel."""

from typing import Literal

import numpy as np
from pydantic import Field

from napari_saliency.core.progress import Progress
from napari_saliency.core.types import Array
from napari_saliency.models.features.extractor import Extractor, Feature
from napari_saliency.vision.channels import CHANNELS, Channel, split_opponents
from napari_saliency.vision.csf import PEAK_SENSITIVITY, lightness
from napari_saliency.vision.geometry import Span
from napari_saliency.vision.pyramid import ORIENTATIONS, SCALES, decompose
from napari_saliency.vision.smoothing import blur, view_mean

CHANNEL_NAMES = {"I": "Luminance", "RG": "Red-green", "BY": "Blue-yellow"}

_BLUR = 2.0  # Samples of the subband itself.
_KNEE = 0.3  # Energy above this share of the mean is compressed.
_FAINT = 2e-4  # Added to each mean, so that rounding noise in a blank image is not stretched.


class Subbands(Extractor):
    """Thirteen maps a channel: the log of a subband's blurred absolute value over its mean."""

    kind: Literal["subbands"] = "subbands"
    channels: tuple[Channel, ...] = Field(default=CHANNELS, min_length=1, max_length=3)

    def features(self) -> list[Feature]:
        """Describe the maps, by scale, then channel, then orientation."""
        bands = [
            Feature(f"{name} scale {scale} {angle}°", CHANNEL_NAMES[name], name, scale, angle)
            for scale in range(1, SCALES + 1)
            for name in self.channels
            for angle in ORIENTATIONS
        ]
        return bands + [
            Feature(f"{name} low-pass", CHANNEL_NAMES[name], name) for name in self.channels
        ]

    def extract(self, rgb: Array, span: Span, progress: Progress) -> list[Array]:
        """Return one block a level."""
        planes = split_opponents(rgb)
        planes[0] = lightness(planes[0], view_mean(planes[0], span))
        planes = planes[[CHANNELS.index(name) for name in self.channels]]
        gains = np.array([PEAK_SENSITIVITY[name] for name in self.channels], np.float32)
        levels = decompose(planes, self.channels, span)
        blocks = []
        for level, bands in enumerate(levels):
            # Once blurred, the finest scale loses nothing on the grid of the next.
            rows, columns = levels[max(level, 1)].shape[-2:]
            energy = blur(np.abs(bands), _BLUR, (rows, columns))
            energy /= view_mean(energy, span) + _FAINT * 4**level * gains[:, None, None, None]
            blocks.append(np.log(energy + _KNEE).reshape(-1, rows, columns))
        return blocks

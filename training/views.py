"""Shifted views of photographs and generated pages, and the losses that compare their maps.

Lengths are in pixels of a working image that has 256 across one view.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch.nn import functional
from tqdm import tqdm

import napari_saliency as ns
from napari_saliency.core.types import Shape
from training.layers import Binomial
from training.pages import draw_page
from training.photographs import shrunken, training_photographs

TEACHERS = Path(__file__).parent / "teachers"
"""The models of format version 1, which are accurate and do not hold still."""
BATCH = 12
STEP = 8
"""Between the places at which maps are compared. It is also the largest offset of a view."""

_STORED_PIXELS = 640  # Photographs are kept at this size, to shift them by parts of a pixel.
_PAGES, _PAGES_IN_BATCH = 160, 4
_SMALL_SHIFT = 2.0  # About 10 pixels of a page.
_POOLING = 5.0  # About the blur that a model's calibration gives its score.
_PAGE_WEIGHT = 8.0  # Steadiness matters most on pages, whose versions people compare.
_BORDER_WEIGHT = 0.2  # At the border a shift brings in new content, so some change is right.


class Batch(NamedTuple):
    """Crops that are each seen at several offsets. Pages come first."""

    rgb: torch.Tensor
    """``(offsets, BATCH, 3, rows, columns)``"""
    offsets: np.ndarray
    """A row and a column for each view."""
    score: torch.Tensor
    """The old ``deep``'s log density, at the places of :func:`pooled`."""


class Views:
    """Draws batches from MIT1003's training images and from generated pages."""

    def __init__(self, mit1003: Path, random: np.random.Generator) -> None:
        self.random = random
        self.photographs = shrunken(training_photographs(mit1003), _STORED_PIXELS)
        self.pages = [draw_page(self.photographs, random) for _ in range(_PAGES)]
        self.scores = _deep_scores([*self.photographs, *self.pages])

    def draw(self, crop: Shape, zoom: float = 1.0, far_views: int = 0) -> Batch:
        """Return two views a small shift apart, and then ``far_views`` at any offset.

        Each covers ``crop``, with ``zoom`` times as many pixels.
        """
        random = self.random
        near = random.uniform(-_SMALL_SHIFT, _SMALL_SHIFT, 2) / 2
        offsets = np.array([near, -near, *random.uniform(-STEP, STEP, (far_views, 2))])
        chosen = np.r_[
            random.integers(_PAGES, size=_PAGES_IN_BATCH) + len(self.photographs),
            random.integers(len(self.photographs), size=BATCH - _PAGES_IN_BATCH),
        ]
        crops, scores = zip(*(self._cut(i, crop, zoom, offsets) for i in chosen), strict=True)
        pixels = np.stack(crops, axis=1)
        # A random mixing of the colours: a tint, and more or less saturation.
        coloured = random.random((BATCH, 1, 1)) > 0.08
        saturation = random.lognormal(0, 0.3, (BATCH, 1, 1)) * coloured
        mixing = saturation * np.eye(3) + (1 - saturation) / 3
        mixing *= random.lognormal(0, 0.08, (BATCH, 1, 3))
        rgb = pixels.reshape(len(offsets), BATCH, -1, 3).astype(np.float32)
        rgb = torch.from_numpy(rgb @ mixing.astype(np.float32)).clamp_(min=0)
        rgb /= rgb.flatten(2).amax(2).amax(0).clamp(min=1)[:, None, None]
        rgb = rgb.view(pixels.shape).permute(0, 1, 4, 2, 3)
        return Batch(rgb, offsets, torch.tensor(np.array(scores)))

    def _cut(
        self, index: int, crop: Shape, zoom: float, offsets: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        random, picture = self.random, [*self.photographs, *self.pages][index]
        size, extent = np.array(picture.size[::-1]), np.add(crop, 2 * STEP)
        # The web model also looks at pages from twice as near.
        nearest = -0.35 if index < len(self.photographs) else -0.8
        pixel = max(size) / 256 * np.exp(random.uniform(nearest, 0.25) + random.normal(0, 0.05, 2))
        pixel *= min(1, 0.999 * min(size / (pixel * extent)))
        corner = random.uniform(0, size - pixel * extent) + pixel * STEP

        def box(offset: np.ndarray | float, scale: np.ndarray | float) -> tuple[float, ...]:
            start = corner + pixel * offset
            return (*(start * scale)[::-1], *((start + pixel * crop) * scale)[::-1])

        columns_and_rows = round(crop[1] * zoom), round(crop[0] * zoom)
        views = [picture.resize(columns_and_rows, Image.Resampling.BOX, box(o, 1)) for o in offsets]
        score = Image.fromarray(self.scores[index]).resize(
            (crop[1] // STEP, crop[0] // STEP),
            Image.Resampling.BILINEAR,
            box(0, self.scores[index].shape / size),
        )
        direction = random.choice([-1, 1])
        return np.array(views)[:, :, ::direction], np.asarray(score)[:, ::direction]


def _deep_scores(pictures: Sequence[Image.Image]) -> list[np.ndarray]:
    """Return the old ``deep``'s log density by content, averaged over a picture and its mirror."""
    deep, scores = ns.load_model(TEACHERS / "deep-1.json", center_prior=False), []
    with torch.autocast("cpu", torch.bfloat16):
        for picture in tqdm(pictures, "The teacher's maps", mininterval=30):
            plain, mirrored = (
                sum(deep.contributions(np.asarray(picture)[:, ::direction]).values())
                for direction in (1, -1)
            )
            scores.append(np.float32(plain + mirrored[:, ::-1]) / 2)
    return scores


def pooled(blocks: Sequence[torch.Tensor], crop: Shape, offset: np.ndarray) -> torch.Tensor:
    """Return ``(batch, rows, columns, maps)`` at places that are the same for every offset.

    As in a model, the ``(batch, maps, h, w)`` blocks are enlarged linearly and then blurred.
    """
    outputs = []
    for maps in blocks:
        matrices = []
        for side, cells, start in zip(crop, maps.shape[2:], offset, strict=True):
            places = torch.arange(STEP / 2, side, STEP) - float(start)
            distances = places[:, None] - (torch.arange(side) + 0.5)
            gaussian = (-0.5 * (distances / _POOLING) ** 2).softmax(1)
            linear = functional.interpolate(torch.eye(cells)[None], side, mode="linear")[0]
            matrices.append(gaussian @ linear.T)
        down = matrices[0] @ maps.permute(0, 2, 3, 1).float().flatten(2)
        outputs.append(matrices[1] @ down.unflatten(2, (maps.shape[3], -1)))
    return torch.cat(outputs, 3)


def emphasis(score: torch.Tensor) -> torch.Tensor:
    """Return weights that sum to 1: most where people look, but the rest has an order too."""
    return (score.flatten(1) / 2).softmax(1).view_as(score) / len(score)


def score_error(score: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
    """Return the mean squared error of a log density, to which any constant may be added."""
    weights, error = emphasis(wanted), score - wanted
    error = error - len(score) * (error * weights).sum((1, 2), keepdim=True)
    return (weights * error.square()).sum()


def shift_error(change: torch.Tensor, score: torch.Tensor) -> torch.Tensor:
    """Return the mean square of the ``(batch, rows, columns, maps)`` change between two views.

    It is first averaged over about a button's area, so that sharp peaks are not penalised.
    """
    change = Binomial.apply(change.permute(0, 3, 1, 2))
    weights = emphasis(score) * _BORDER_WEIGHT
    weights[:, 2:-2, 2:-2] /= _BORDER_WEIGHT
    weights[:_PAGES_IN_BATCH] *= _PAGE_WEIGHT
    return (weights * change.square().mean(1)).sum()

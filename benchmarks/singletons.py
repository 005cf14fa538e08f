"""Whether a map's maximum lies on the odd item, in pictures that no model was trained on."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage

import napari_saliency as ns

KINDS = ("colour", "orientation", "larger", "smaller")
UNSEEN_SHAPES = ("5", "2", "T", "L", "Q")
"""``training/displays.py`` draws none of these."""
_BACKGROUNDS = ((255, 255, 255), (255, 255, 255), (0, 0, 0), (128, 128, 128), (225, 220, 200))

SaliencyMap = Callable[[np.ndarray], np.ndarray]


def arrays(kind: str, count: int, seed: int = 0) -> Iterator["ns.Display"]:
    """Yield displays of one of ``KINDS``, or ``conjunction``, of many sizes and spacings."""
    random = np.random.default_rng(seed)
    for _ in range(count):
        yield ns.search_display(
            kind if kind == "conjunction" else f"{kind}_singleton",
            shape=None if kind == "conjunction" else str(random.choice(UNSEEN_SHAPES)),
            set_size=int(random.choice([12, 16, 25, 36, 49, 64])),
            size=int(random.choice([400, 512, 768])),
            jitter=random.random(),
            variety=random.choice([0, 0.2]),
            background=_BACKGROUNDS[random.integers(len(_BACKGROUNDS))],
            seed=int(random.integers(2**31)),
        )


def peak(density: np.ndarray) -> tuple[int, ...]:
    """Return the row and column of a map's maximum."""
    return np.unravel_index(density.argmax(), density.shape)


def found(density: np.ndarray, display: "ns.Display") -> bool:
    """Say whether the maximum lies in the target's bounding box."""
    box = ndimage.find_objects(display.target.astype(int))[0]
    return all(side.start <= at < side.stop for at, side in zip(peak(density), box, strict=True))


def boxed_pictures(saliency_map: SaliencyMap, folder: Path) -> dict[str, bool]:
    """Say, for each picture of ``targets.csv``, whether the maximum lies in its box."""
    hits = {}
    for box in pd.read_csv(folder / "targets.csv").itertuples():
        row, column = peak(saliency_map(ns.read_image(folder / box.file)))
        hits[box.file] = bool(box.x0 <= column <= box.x1 and box.y0 <= row <= box.y1)
    return hits

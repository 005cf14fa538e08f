"""Simulated paths, and the map of the next fixation."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import napari_saliency as ns
from benchmarks.harness import Row, seconds
from napari_saliency.io.kinds import list_images
from napari_saliency.scanpaths.model import load_scanpath_model
from napari_saliency.scanpaths.predict import next_fixation_map, predict_scanpaths


def run(data: Path) -> Iterator[Row]:
    """Time both on a photograph, from its map and from its pixels."""
    image = ns.read_image(list_images(data / "mit1003" / "ALLSTIMULI")[0])
    saliency, size = ns.saliency_map(image), f"{image.shape[1]}×{image.shape[0]}"
    history = [(300, 200), (650, 420), (700, 380)]
    for feature, given, work in [
        ("100 paths of 10 fixations", "map", partial(load_scanpath_model().sample, saliency)),
        ("100 paths of 10 fixations", "image", partial(predict_scanpaths, image, count=100)),
        ("Next fixation's map", "image", partial(next_fixation_map, image, history)),
    ]:
        yield Row(feature, "function", f"{size} {given}", seconds(work))

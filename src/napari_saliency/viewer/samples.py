"""File > Open Sample: pictures that need no download."""

from functools import partial
from typing import Any

from skimage import data

from napari_saliency.stimuli import DISPLAYS, search_display

PHOTOGRAPHS = {
    "astronaut": data.astronaut,
    "cat": data.chelsea,
    "coffee": data.coffee,
    "rocket": data.rocket,
    "tissue": data.immunohistochemistry,
}
"""Pictures that are installed with scikit-image."""


def open_sample(name: str) -> list[tuple[Any, dict[str, Any], str]]:
    """Return a photograph or a search display as napari's layer data."""
    image = PHOTOGRAPHS[name]() if name in PHOTOGRAPHS else search_display(name).image
    return [(image, {"name": name}, "image")]


def __getattr__(name: str) -> Any:
    """Give the manifest ``sample_<name>``, the command without arguments that each one needs."""
    sample = name.removeprefix("sample_")
    if sample == name or sample not in (*PHOTOGRAPHS, *DISPLAYS):
        raise AttributeError(name)
    return partial(open_sample, sample)

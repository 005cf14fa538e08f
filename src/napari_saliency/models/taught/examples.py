"""From the marks on pictures to the examples that the SVM is given."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.types import Array
from napari_saliency.models.sampling import features_at
from napari_saliency.models.taught.fit import Samples
from napari_saliency.models.taught.lesson import View
from napari_saliency.models.taught.marks import Mark

_PER_CLICK, _PER_STROKE, _PER_CLASS, _UNMARKED = 40, 200, 600, 3000
"""About the most places that the SVM is given; neighbours share their features."""


class Example(NamedTuple):
    """A mark, and the places from 0 to 1 that it stands for in a view of its picture."""

    view: View
    matters: bool
    is_object: bool
    places: Array

    @classmethod
    def of(cls, view: View, mark: Mark) -> "Example":
        """Take a stroke's own places, or those of the whole object under a click or a dab."""
        is_object = mark.is_on_one_object(view.span)
        places = view.object_at(mark.middle) if is_object else mark.places
        return cls(view, mark.matters, is_object, places)

    def highest(self, maps: Mapping[View, Array]) -> float:
        """Return the highest value that its view's map has on it."""
        return float(maps[self.view][tuple(self.view.cells(self.places).T)].max())


def draw_samples(views: Sequence[View], examples: Sequence[Example]) -> Samples:
    """Draw places from the examples of each class, and from the unmarked rest of the views."""
    random, classes = np.random.default_rng(0), []
    for matters in (True, False):
        own = [example for example in examples if example.matters == matters]
        counts = np.array([_PER_CLICK if one.is_object else _PER_STROKE for one in own])
        counts = np.ceil(counts * _PER_CLASS / max(counts.sum(), _PER_CLASS)).astype(int)
        vectors = [
            features_at(one.view.blocks, random.choice(one.places, count))
            for one, count in zip(own, counts, strict=True)
        ]
        classes.append(np.concatenate([views[0].anywhere.vectors[:0], *vectors]))
    rest = []
    for view in views:
        is_marked = np.zeros(view.shape, bool)
        for example in (one for one in examples if one.view is view):
            is_marked[tuple(view.cells(example.places).T)] = True
        is_free = ~is_marked[tuple(view.cells(view.anywhere.places).T)]
        rest.append(view.anywhere.vectors[is_free][: -(-_UNMARKED // len(views))])
    unmarked = np.concatenate(rest) if any(map(len, rest)) else classes[1]
    if not len(unmarked):
        raise SaliencyError("Everything is marked as mattering. Leave the rest unmarked.")
    typical = np.mean([view.anywhere.typical for view in views], axis=0)
    return Samples(classes[0], classes[1], unmarked, typical)

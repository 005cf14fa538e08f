"""Where a result lies in the world: the seven fields that it inherits from its source."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.layers import Layer
from napari.utils.transforms import CompositeAffine
from numpy.typing import ArrayLike
from scipy.linalg import block_diag


@dataclass(frozen=True)
class Slider:
    """An axis that a result has in front of those of its source."""

    label: str
    start: float = 0.0
    step: float = 1.0


def placement(
    layer: Layer,
    step: ArrayLike = 1.0,
    skip: int = 0,
    sliders: Sequence[Slider] = (),
    offset: ArrayLike = 0.0,
) -> dict[str, Any]:
    """Return the keyword arguments that put a new layer exactly over ``layer``.

    Parameters
    ----------
    step
        How many source pixels one pixel of the result spans, along each source axis.
    skip
        How many leading axes of the source the result lacks.
    sliders
        Further leading axes of the result.
    offset
        How far the result is moved, in source pixels.

    Notes
    -----
    Coordinates name pixel centres, so the first centre of a reduced result lies
    ``(step - 1) / 2`` source pixels from the source's first.
    """
    own = CompositeAffine(
        layer.scale, layer.translate, rotate=layer.rotate, shear=layer.shear, ndim=layer.ndim
    ).set_slice(list(range(skip, layer.ndim)))
    step = np.broadcast_to(step, layer.ndim)[skip:]
    shift = own.linear_matrix @ ((step - 1) / 2 + np.broadcast_to(offset, layer.ndim)[skip:])
    own = own.expand_dims(range(len(sliders)))
    added = len(sliders)
    return {
        "scale": [*(slider.step for slider in sliders), *own.scale[added:] * step],
        "translate": [*(slider.start for slider in sliders), *own.translate[added:] + shift],
        "rotate": own.rotate,
        "shear": own.shear,
        "affine": block_diag(np.eye(added), layer.affine.affine_matrix[skip:, skip:]),
        "units": (*["pixel"] * added, *layer.units[skip:]),
        "axis_labels": (*(slider.label for slider in sliders), *layer.axis_labels[skip:]),
    }


def to_data(target: Layer, layer: Layer, coordinates: ArrayLike) -> np.ndarray:
    """Convert ``(N, layer.ndim)`` data coordinates of ``layer`` to those of ``target``.

    Leading axes that only ``target`` has are 0 in the world.
    """
    points = np.asarray(coordinates, float).reshape(-1, layer.ndim)
    ends = np.vstack([np.zeros(layer.ndim), np.eye(layer.ndim)])
    world = np.array([layer.data_to_world(end) for end in ends])
    world = np.pad(world, [(0, 0), (max(target.ndim - layer.ndim, 0), 0)])
    origin, *axes = (np.asarray(target.world_to_data(end)) for end in world)
    return origin + points @ (np.array(axes) - origin)

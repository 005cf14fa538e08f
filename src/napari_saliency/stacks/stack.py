"""An array of any shape and kind, seen as a grid of pictures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.types import Shape
from napari_saliency.io.files import as_pixels
from napari_saliency.stacks.axes import ChannelAxis, find_channel_axis
from napari_saliency.stacks.frame import BLOCK_PIXELS, Frame, Plane
from napari_saliency.vision.image import adapt
from napari_saliency.vision.resample import resize

_LEAST_REDUCTION = 1.2
_FACTOR_TOLERANCE = 1.02


class Multiscale(list[Any]):
    """Arrays that a file or a layer declares to be one image, at any ever lower resolutions."""

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the finest."""
        return self[0].shape


@dataclass(frozen=True, eq=False)
class Stack:
    """Pictures in a NumPy, dask or zarr array, or in a multiscale list of them.

    Make one with :meth:`of`.
    """

    levels: tuple[Any, ...]
    channel_axis: int | None
    plane: tuple[int, int]
    """The axes of :attr:`shape` that are a picture's rows and columns."""

    @classmethod
    def of(
        cls, data: Any, channel_axis: ChannelAxis = "auto", plane: Sequence[int] = (-2, -1)
    ) -> Self:
        """Describe ``data`` without reading it.

        Parameters
        ----------
        data
            An array, or a list of ever smaller copies of one, reduced alike in rows and columns.
        channel_axis
            The colour axis, ``None`` for grey data, or ``"auto"``, which refuses a shape that
            can be read in two ways.
        plane
            Which axes are rows and columns, not counting the colour axis.

        Examples
        --------
        >>> stack = Stack.of(np.zeros((10, 3, 48, 64)), channel_axis=1)
        >>> stack.shape, stack.index_shape, stack.frame((7,)).picture().shape
        ((10, 48, 64), (10,), (48, 64, 3))
        """
        levels = tuple(map(_as_array, data if _is_multiscale(data) else [data]))
        shape, dtype = tuple(levels[0].shape), np.dtype(levels[0].dtype)
        if dtype.kind not in "buif":
            raise SaliencyError(f"An image must hold real numbers, not {dtype}.")
        if not all(size > 0 for size in shape):
            raise SaliencyError(f"The image is empty or of unknown size: its shape is {shape}.")
        colour = find_channel_axis(shape, channel_axis)
        ndim = len(shape) - (colour is not None)
        axes = [axis % ndim for axis in plane if -ndim <= axis < ndim]
        if len(plane) != 2 or len(set(axes)) != 2:
            raise SaliencyError(f"Rows and columns must be two of the {ndim} axes, not {plane}.")
        stack = cls(levels, colour, (axes[0], axes[1]))
        if not hasattr(data, "shape"):
            for fine, coarse in pairwise(levels):
                _check_reduction(fine.shape, coarse.shape, stack.picture_axes)
            for planes in pairwise(stack.frame((0,) * len(stack.index_shape)).planes):
                _check_likeness(*planes)
        return stack

    @property
    def shape(self) -> tuple[int, ...]:
        """The full-resolution shape without its colour axis."""
        return tuple(n for axis, n in enumerate(self.levels[0].shape) if axis != self.channel_axis)

    @property
    def frame_shape(self) -> Shape:
        """Rows and columns of one picture."""
        return self.shape[self.plane[0]], self.shape[self.plane[1]]

    @property
    def index_shape(self) -> tuple[int, ...]:
        """How many pictures lie along each of the other axes; ``()`` for one picture."""
        return self._index_shape(self.levels[0])

    @property
    def picture_axes(self) -> tuple[int, ...]:
        """The data's own axes of rows, columns and, if there is one, colour."""
        if self.channel_axis is None:
            return self.plane
        return *(axis + (axis >= self.channel_axis) for axis in self.plane), self.channel_axis

    @property
    def is_lazy(self) -> bool:
        """Whether the pixels are somewhere else than in a NumPy array."""
        return not isinstance(self.levels[0], np.ndarray)

    def frame(self, index: tuple[int, ...] = ()) -> Frame:
        """Return the picture at ``index``, a position in :attr:`index_shape`."""
        # A level that is reduced in depth or time too does not hold this picture.
        levels = (level for level in self.levels if self._index_shape(level) == self.index_shape)
        return Frame(tuple(Plane(level, self.picture_axes, index) for level in levels))

    def reduced_shape(self, pixels: int = 2048**2) -> Shape:
        """Return :attr:`frame_shape`, scaled down if need be to about so many ``pixels``."""
        scale = min(1, math.sqrt(pixels / math.prod(self.frame_shape)))
        rows, columns = (max(1, round(side * scale)) for side in self.frame_shape)
        return rows, columns

    def _index_shape(self, level: Any) -> tuple[int, ...]:
        return tuple(n for axis, n in enumerate(level.shape) if axis not in self.picture_axes)


def _is_multiscale(data: Any) -> bool:
    if not isinstance(data, Sequence) or not len(data):
        return False
    shapes = [getattr(level, "shape", ()) for level in data]
    if len(shapes) == 1:
        # A multiscale container has a shape; a plain list of one picture is a stack.
        return hasattr(data, "shape")
    return all(
        len(fine) == len(coarse) >= 2 and fine != coarse and np.greater_equal(fine, coarse).all()
        for fine, coarse in pairwise(shapes)
    )


def _check_reduction(fine: tuple[int, ...], coarse: tuple[int, ...], axes: tuple[int, ...]) -> None:
    """Refuse a level that one factor, rounded either way, does not make of the one before."""
    lowest = max(_LEAST_REDUCTION, *(fine[axis] / (coarse[axis] + 1) for axis in axes[:2]))
    highest = min(fine[axis] / max(coarse[axis] - 1, 0.5) for axis in axes[:2])
    if lowest > highest * _FACTOR_TOLERANCE or any(fine[axis] != coarse[axis] for axis in axes[2:]):
        raise SaliencyError(
            f"Pictures of shapes {fine} and {coarse} are neither frames, which have one shape, "
            "nor levels of one image, which shrink alike in rows and columns. Give each by itself."
        )


def _check_likeness(fine: Plane, coarse: Plane) -> None:
    """Refuse a level that shows another picture, where both are in memory and quick to compare."""
    side = min(16, min(coarse.shape) // 8)
    in_memory = all(type(plane.array) is np.ndarray for plane in (fine, coarse))
    if side < 4 or not in_memory or math.prod(fine.shape) > 8 * BLOCK_PIXELS:
        return
    greys = [adapt(Frame((p,)).shrink((8 * side, 8 * side))).mean(axis=2) for p in (fine, coarse)]
    first, second = (resize(grey, (side, side)).ravel() for grey in greys)
    # Noise and fine texture leave nothing to compare at this size.
    has_layout = first.std() > 1e-3 and second.std() > max(1e-3, 0.4 * greys[1].std())
    if has_layout and np.corrcoef(first, second)[0, 1] < 0.8:
        raise SaliencyError(
            f"The pictures of shapes {fine.shape} and {coarse.shape} show different things, so "
            "they are no levels of one image, and frames have one shape. Give each by itself."
        )


def _as_array(data: Any) -> Any:
    """Return an array that may be lazy as it is, and anything else as a NumPy array."""
    if hasattr(data, "dims"):  # xarray
        data = data.data
    if isinstance(getattr(data, "dtype", None), np.dtype) and not isinstance(data, np.generic):
        return data
    pixels = list(map(as_pixels, data)) if isinstance(data, list | tuple) else as_pixels(data)
    try:
        return np.asarray(pixels)
    except ValueError as error:
        raise SaliencyError("The frames of a stack must all have one shape.") from error

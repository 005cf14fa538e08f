"""The dask graph behind a lazy result.

It has two steps. The first runs the function once a frame and keeps its result, of
whatever size, as one object. The second resizes that into each chunk of the output.
"""

import math
import uuid
from dataclasses import dataclass, field

import dask
import dask.array as da
import numpy as np

from napari_saliency.core.progress import silent
from napari_saliency.core.types import Array, Shape
from napari_saliency.stacks.apply import FrameFunction
from napari_saliency.stacks.frame import BLOCK_PIXELS, Frame, Plane
from napari_saliency.stacks.stack import Stack
from napari_saliency.stacks.windows import enlarge

CHUNK_SIDE = 2048

Known = dict[tuple[int, ...], Array]
"""Results that are there already, by the position of their frame."""


def map_lazily(
    function: FrameFunction, stack: Stack, shape: Shape, leading: tuple[int, ...], known: Known
) -> da.Array:
    """Return ``(*index, *leading, rows, columns)`` results that are computed when used."""
    # Dask would fuse the two steps, and so run the function again for every chunk of a frame.
    # It does not fuse steps whose annotations differ.
    with dask.annotate(once_a_frame=True):
        results = _results(function, stack, known)
    sides = shape if math.prod(shape) <= 4 * BLOCK_PIXELS else (CHUNK_SIDE, CHUNK_SIDE)
    own_chunks = da.core.normalize_chunks((*leading, *sides), (*leading, *shape))
    return da.map_blocks(
        _chunk,
        results,
        shape=shape,
        sides=sides,
        chunks=(*results.chunks, *own_chunks),
        new_axis=range(results.ndim, results.ndim + len(own_chunks)),
        meta=np.empty((0,) * (results.ndim + len(own_chunks)), np.float32),
    )


@dataclass(frozen=True, eq=False)
class _Step:
    """The function and where it reads. Its token spares dask from hashing a model or pixels."""

    function: FrameFunction
    known: Known
    stack: Stack | None = None
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    def __dask_tokenize__(self) -> str:
        return self.token

    def __call__(self, block: Array | None = None, block_id: tuple[int, ...] = ()) -> Array:
        if self.stack is not None:
            frame = self.stack.frame(block_id)
        else:
            frame = Frame((Plane(np.asarray(block).reshape(np.shape(block)[-3:]), (0, 1, 2)),))
        result = np.empty(1, object)
        result[0] = self.known[block_id] if block_id in self.known else self.function(frame, silent)
        return result.reshape((1,) * len(block_id))


def _results(function: FrameFunction, stack: Stack, known: Known) -> da.Array:
    chunks = tuple((1,) * size for size in stack.index_shape)
    meta = np.empty((0,) * len(chunks), object)
    source, small = stack.levels[0], math.prod(stack.frame_shape) <= 4 * BLOCK_PIXELS
    if not (chunks and small and len(stack.levels) == 1 and isinstance(source, da.Array)):
        # Each task picks its level, and reads it in blocks.
        return da.map_blocks(_Step(function, known, stack), chunks=chunks, meta=meta)
    # Joining the source's own graph lets frames share the work of loading their chunks.
    own = range(len(chunks), len(chunks) + 3)
    source = da.moveaxis(source, stack.picture_axes, own[: len(stack.picture_axes)])
    if stack.channel_axis is None:
        source = source[..., None]
    source = source.rechunk((*chunks, -1, -1, -1))
    return da.map_blocks(_Step(function, known), source, drop_axis=own, meta=meta)


def _chunk(result: Array, shape: Shape, sides: Shape, block_id: tuple[int, ...]) -> Array:
    rows, columns = (
        slice(position * side, min((position + 1) * side, size))
        for position, side, size in zip(block_id[-2:], sides, shape, strict=True)
    )
    chunk = enlarge(result.item(), shape, (rows, columns))
    return chunk.reshape((1,) * (len(block_id) - chunk.ndim) + chunk.shape)

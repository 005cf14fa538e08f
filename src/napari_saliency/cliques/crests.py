"""The compiled steps of finding edges: gradients, their crests, and which crests are joined."""

import numpy as np

from napari_saliency.cliques.jit import helper, kernel
from napari_saliency.core.types import Array

RIPPLE_REACH = 4
"""Working pixels within which a strong edge hides a weak one."""


@kernel
def gradient_strength(smooth: Array, strength: Array) -> None:
    """Fill ``strength``, which holds zeros, with the length of the gradient over all channels."""
    frames, channels, rows, columns = smooth.shape
    for frame in range(frames):
        for row in range(1, rows - 1):
            target = strength[frame, row, 1:]
            for channel in range(channels):
                plane = smooth[frame, channel]
                above, below = plane[row - 1, 1:], plane[row + 1, 1:]
                before, after = plane[row], plane[row, 2:]
                for column in range(columns - 2):
                    down, right = below[column] - above[column], after[column] - before[column]
                    target[column] += down * down + right * right
            for column in range(columns - 2):
                target[column] = np.sqrt(target[column])


@helper
def _has_stronger_step(
    smooth: Array, strength: Array, row: int, column: int, vertical: int
) -> bool:
    """Say whether a crest is a lesser step of a stair, as on the edges of an enlarged picture."""
    down, right = vertical, 1 - vertical
    for along in range(-RIPPLE_REACH - 1, RIPPLE_REACH + 2):
        y, x = row + along * down, column + along * right
        within = 0 <= y < strength.shape[0] and 0 <= x < strength.shape[1]
        if abs(along) > 1 and within and strength[y, x] > strength[row, column]:
            agreement = 0.0
            for channel in range(len(smooth)):
                here = (
                    smooth[channel, row + down, column + right]
                    - smooth[channel, row - down, column - right]
                )
                agreement += here * (
                    smooth[channel, y + down, x + right] - smooth[channel, y - down, x - right]
                )
            if agreement > 0:
                return True
    return False


@kernel
def trace_crests(
    smooth: Array, strength: Array, frames: Array, rows: Array, columns: Array, crests: Array
) -> None:
    """Give each pixel on a crest its point, normal, strength and change in each channel.

    A lesser step gets only its strength, negated.
    """
    for index in range(len(frames)):
        frame, row, column = frames[index], rows[index], columns[index]
        difference, product = 0.0, 0.0
        for channel in range(smooth.shape[1]):
            down = smooth[frame, channel, row + 1, column] - smooth[frame, channel, row - 1, column]
            right = (
                smooth[frame, channel, row, column + 1] - smooth[frame, channel, row, column - 1]
            )
            difference += right * right - down * down
            product += 2 * down * right
        vertical = int(difference < 0)
        before = strength[frame, row - vertical, column - 1 + vertical]
        after = strength[frame, row + vertical, column + 1 - vertical]
        here = strength[frame, row, column]
        # The margin settles ties the same way whatever rounding the pixel type brought.
        if here <= before * 1.0001 or here * 1.0001 < after:
            continue
        if _has_stronger_step(smooth[frame], strength[frame], row, column, vertical):
            crests[index, 4] = -here
            continue
        shift = min(max((after - before) / (4 * here - 2 * (before + after)), -0.49), 0.49)
        # Di Zenzo's direction of fastest change has half the angle of (difference, product).
        double = difference / max(np.sqrt(difference**2 + product**2), 1e-30)
        sine = np.sqrt(max(1 - double, 0.0) / 2) * (-1 if product < 0 else 1)
        cosine = np.sqrt(max(1 + double, 0.0) / 2)
        crests[index, 0], crests[index, 1] = row + shift * vertical, column + shift * (1 - vertical)
        crests[index, 2], crests[index, 3], crests[index, 4] = sine, cosine, here
        for channel in range(smooth.shape[1]):
            down = smooth[frame, channel, row + 1, column] - smooth[frame, channel, row - 1, column]
            right = (
                smooth[frame, channel, row, column + 1] - smooth[frame, channel, row, column - 1]
            )
            crests[index, 5 + channel] = down * sine + right * cosine


@helper
def _root(parents: Array, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@kernel
def connect(grid: Array, frames: Array, pixels: Array, parents: Array) -> None:
    """Label pixels that are at most three apart alike, since crests break at corners."""
    for node in range(len(frames)):
        row, column = pixels[node, 0], pixels[node, 1]
        for near_row in range(max(row - 3, 0), row + 1):
            for near_column in range(max(column - 3, 0), min(column + 4, grid.shape[2])):
                other = np.int64(grid[frames[node], near_row, near_column])
                if other >= 0:
                    first, second = _root(parents, node), _root(parents, other)
                    parents[max(first, second)] = min(first, second)
    for node in range(len(frames)):
        parents[node] = _root(parents, node)


@kernel
def absorb_holes(grid: Array, frames: Array, pixels: Array, figures: Array) -> None:
    """Give an outline the label of the one that closely surrounds it, as in an O or an 8.

    A label is the outline's topmost pixel. The one that surrounds it is the first that
    is met above it, within its own size, if that one's bounding box holds its box.
    """
    count = len(frames)
    boxes = np.empty((count, 3), np.int64)
    for node in range(count):
        label, row, column = figures[node], pixels[node, 0], pixels[node, 1]
        if label == node:
            boxes[label, 0], boxes[label, 1], boxes[label, 2] = column, column, row
        boxes[label, 0] = min(boxes[label, 0], column)
        boxes[label, 1] = max(boxes[label, 1], column)
        boxes[label, 2] = row
    for node in range(count):
        if figures[node] != node:
            figures[node] = figures[figures[node]]
            continue
        top, column = pixels[node, 0], pixels[node, 1]
        size = max(boxes[node, 1] - boxes[node, 0], boxes[node, 2] - top)
        for row in range(top - 1, max(top - size - 2, -1), -1):
            other = grid[frames[node], row, column]
            if other >= 0:
                outer = figures[other]
                left, right, bottom = boxes[outer, 0], boxes[outer, 1], boxes[outer, 2]
                around = left < boxes[node, 0] and boxes[node, 1] < right
                if around and boxes[node, 2] < bottom and right - left < 4 * size:
                    figures[node] = outer
                break

"""Showing a result a layer at a time, so that the window answers in between."""

from collections.abc import Generator
from typing import TypeAlias, TypeVar

T = TypeVar("T")

Steps: TypeAlias = Generator[None, None, T]
"""A function that yields after each layer that it adds or updates, and returns its result.

A widget lets the window redraw and answer at each ``yield``; a script uses :func:`at_once`.
"""


def at_once(steps: Steps[T]) -> T:
    """Take all the steps, and return their result."""
    while True:
        try:
            next(steps)
        except StopIteration as end:
            return end.value

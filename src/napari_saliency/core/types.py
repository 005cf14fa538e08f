"""Type aliases."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, int]
"""Rows and columns."""

"""Compiling the search's inner loops with numba.

Numba's cache notices changes to a function's own file only, so compiled functions never
call across files. They release the GIL, which keeps a window alive while they run.
"""

from collections.abc import Callable
from typing import Any

import numba

# Sums may be reordered, so that they use vector instructions. Infinities keep their meaning.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and cache it on disk if any folder can be written."""
    try:
        return numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    except RuntimeError:  # Numba found no folder for the cache.
        return numba.njit(nogil=True, **_OPTIONS)(function)


def helper(function: Callable[..., Any]) -> Any:
    """Compile, more quickly, a function that only compiled code in its own file calls."""
    options: Any = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(**options)(function)

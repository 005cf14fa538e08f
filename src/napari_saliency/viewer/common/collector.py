"""Keeping Python's garbage collector from holding the window.

A full collection walks the million objects of napari and its libraries, which takes 200 to 400 ms.
Python makes one now and then, and napari whenever a layer is removed. So while one of our widgets
is open, the objects that were there before its work are set aside with ``gc.freeze``. They are
handed back when the widget closes or when a layer among them is removed, so no picture is kept.
"""

import gc
from collections.abc import Iterable
from weakref import WeakSet

from napari.layers import Layer
from napari.utils.events import Event


class _Collector:
    def __init__(self) -> None:
        self._is_frozen = False
        self._frozen_layers: WeakSet[Layer] = WeakSet()

    def freeze(self, layers: Iterable[Layer]) -> None:
        """Set aside all that exists now, with these layers, unless the application has done so."""
        if not self._is_frozen and not gc.get_freeze_count():
            gc.freeze()
            self._is_frozen, self._frozen_layers = True, WeakSet(layers)

    def thaw(self, *_: object) -> None:
        """Let everything be collected again."""
        if self._is_frozen:
            gc.unfreeze()
            self._is_frozen = False

    def thaw_before_removal(self, event: Event) -> None:
        """Thaw if the layer that a layer list is about to remove was set aside."""
        if event.source[event.index] in self._frozen_layers:
            self.thaw()


COLLECTOR = _Collector()

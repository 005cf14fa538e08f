"""Keeping Python's garbage collector from holding the window.

A full collection walks the million objects of napari and its libraries, which takes 200 to 400 ms.
Python makes one now and then, and napari whenever a layer is removed. So while one of our widgets
is open, the objects that were there before its work are set aside with ``gc.freeze``. They are
handed back when the widget closes or when a layer among them is removed, so no picture is kept.
Work can add as many objects again, as numba does when it first compiles. So those that survive a
slow collection are set aside too.
"""

import gc
import time
from weakref import WeakSet, ref

from napari.components import LayerList
from napari.layers import Layer
from napari.utils.events import Event

_SLOW = 0.04
"""Seconds of a collection after which the next, which is longer, could be noticed."""


class _Collector:
    def __init__(self) -> None:
        self._is_frozen = False
        self._frozen_layers: WeakSet[Layer] = WeakSet()
        self._started = 0.0

    def freeze(self, layers: LayerList) -> None:
        """Set aside all that exists now, with these layers, unless the application has done so."""
        if not self._is_frozen and not gc.get_freeze_count():
            gc.freeze()
            self._is_frozen, self._frozen_layers = True, WeakSet(layers)
            self._layers = ref(layers)
            gc.callbacks.append(self._freeze_survivors)

    def _freeze_survivors(self, phase: str, details: dict[str, int]) -> None:
        if phase == "start":
            self._started = time.thread_time()
        elif details["generation"] == 2 and time.thread_time() - self._started > _SLOW:
            self._frozen_layers.update(self._layers() or ())
            gc.freeze()

    def thaw(self, *_: object) -> None:
        """Let everything be collected again."""
        if self._is_frozen:
            gc.callbacks.remove(self._freeze_survivors)
            gc.unfreeze()
            self._is_frozen = False

    def thaw_before_removal(self, event: Event) -> None:
        """Thaw if the layer that a layer list is about to remove was set aside."""
        if event.source[event.index] in self._frozen_layers:
            self.thaw()


COLLECTOR = _Collector()

import gc
import weakref

import numpy as np

from napari_saliency.viewer.common.collector import _Collector


def test_a_layer_that_was_set_aside_is_still_freed_when_it_is_removed(model_viewer):
    was_frozen = gc.get_freeze_count()
    gc.unfreeze()
    collector, layers = _Collector(), model_viewer.layers
    layers.events.removing.connect(collector.thaw_before_removal)
    earlier = weakref.ref(model_viewer.add_image(np.eye(8)))
    collector.freeze(layers)
    layers.remove(model_viewer.add_image(np.eye(8)))
    assert gc.get_freeze_count()
    layers.remove(earlier())
    gc.collect()
    assert (earlier(), gc.get_freeze_count()) == (None, 0)
    if was_frozen:
        gc.freeze()

import numpy as np
import pytest

import napari_saliency as ns

# Each differs from the ground, (150, 150, 90), in one opponent channel, and barely in the others.
PATCHES = {"buzatu-i": (225, 225, 135), "buzatu-rg": (203, 134, 53), "buzatu-by": (130, 130, 130)}


@pytest.mark.parametrize("model", PATCHES)
def test_a_single_channel_model_sees_its_own_channel(model):
    image = np.full((200, 300, 3), (150, 150, 90), np.uint8)
    for place, colour in enumerate(PATCHES.values()):
        image[90:110, 40 + 100 * place : 60 + 100 * place] = colour
    thirds = [part.max() for part in np.split(ns.saliency_map(image, model), 3, axis=1)]
    own = thirds.pop(list(PATCHES).index(model))
    assert own > 3 * max(thirds)
    assert len(ns.load_model(model).weights_table()) == 13

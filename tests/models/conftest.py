import numpy as np
import pandas as pd
import pytest
from skimage import draw

import napari_saliency as ns


@pytest.fixture
def model(request):
    """The shipped model that an indirect parameter names."""
    name = request.param
    return request.getfixturevalue("deep") if name == "deep" else ns.load_model(name)


@pytest.fixture(scope="session")
def study():
    """Images with a red and a green disc, whose observers look at the red one."""
    random, images, rows = np.random.default_rng(0), {}, []
    for index in range(12):
        image = random.integers(100, 130, (120, 160, 3), np.uint8)
        red, green = random.permutation([(y, x) for y in (25, 60, 95) for x in (25, 80, 135)])[:2]
        image[draw.disk(red, 10)], image[draw.disk(green, 10)] = (230, 30, 30), (30, 230, 30)
        images[f"image{index}"] = image
        rows += [(f"image{index}", s % 4, *random.normal(red, 3)) for s in range(20)]
    return images, pd.DataFrame(rows, columns=["image", "subject", "y", "x"])

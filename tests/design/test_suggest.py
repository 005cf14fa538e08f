import numpy as np
import pytest
from PIL import Image

import napari_saliency as ns
from napari_saliency.regions.files import read_regions

DRAWN = {"Button 1": "button", "Picture 1": "photo", "Text 1": "headline", "Text 2": "copy"}


def gradient():
    across = np.linspace((255, 225, 200), (190, 215, 255), 1200).astype(np.uint8)
    return Image.fromarray(np.tile(across, (700, 1, 1)))


@pytest.mark.parametrize("background", ["white", "#a8c8b0", gradient()])
@pytest.mark.parametrize("zoom", [1, 2])
def test_the_elements_of_a_page_are_found(shop, background, zoom):
    page = shop("#2050d0", background if isinstance(background, str) else background.copy())
    found = ns.suggest_regions(page.repeat(zoom, 0).repeat(zoom, 1))
    assert list(found) == list(DRAWN)
    for name, drawn in DRAWN.items():
        np.testing.assert_allclose(found[name] / zoom, shop.regions[drawn], atol=14)


def test_a_dark_page_and_a_tall_one(shop):
    assert list(ns.suggest_regions(255 - shop())) == list(DRAWN)
    found = ns.suggest_regions(np.vstack([shop()] * 5))
    assert len(found) == 20
    np.testing.assert_allclose(found["Button 5"] - (2800, 0), shop.regions["button"], atol=6)


def test_few_regions_keep_the_button_and_a_blank_page_has_none(shop):
    assert list(ns.suggest_regions(shop(), 2)) == ["Button 1", "Picture 1"]
    assert ns.suggest_regions(np.zeros((30, 40))) == ns.suggest_regions(np.ones((1, 1))) == {}


def test_saved_suggestions_are_read_back(shop, tmp_path):
    found = ns.suggest_regions(shop())
    ns.save_regions(found, tmp_path / "r.csv")
    np.testing.assert_equal(read_regions(tmp_path / "r.csv", ["a.png"])[0], found)

import numpy as np
import pandas as pd
import pytest
from napari.utils.notifications import notification_manager
from PIL import Image

import napari_saliency as ns
from napari_saliency.viewer import add_fixations, add_saliency
from napari_saliency.viewer.common.source import Source

LOOKS = pd.DataFrame({"x": [10], "y": [20]})


def save(picture, path, mode, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(picture).convert(mode).save(path, exif=exif, quality=100, subsampling=0)
    return path


@pytest.mark.parametrize(("name", "turn"), [("a.jpg", 1), ("a.tif", 1), ("a.jpg", 6), ("a.jpg", 7)])
def test_cmyk_is_analysed_in_its_true_colours(model_viewer, spot, tmp_path, name, turn):
    (layer,) = model_viewer.open(save(spot, tmp_path / name, "CMYK", turn), plugin="napari")
    np.testing.assert_allclose(Source.of(model_viewer, layer).picture(), spot, atol=3)
    layer.data = np.full_like(layer.data, 255)
    assert (Source.of(model_viewer, layer).picture() == 255).all()


def test_a_sideways_file_is_reported_once_and_takes_no_fixations(model_viewer, spot, tmp_path):
    path = save(spot, tmp_path / "a.jpg", "RGB", 6)
    (layer,) = model_viewer.open(path, plugin="napari")
    notification_manager.records.clear()
    add_saliency(model_viewer, layer, "center")
    with pytest.raises(ns.SaliencyError, match="not upright"):
        add_fixations(model_viewer, layer, LOOKS)
    assert ["EXIF" in note.message for note in notification_manager.records] == [True]
    layer.data = ns.read_image(path)
    assert add_fixations(model_viewer, layer, LOOKS)[-1].data.tolist() == [[20, 10]]

import numpy as np
import tifffile

import napari_saliency as ns


def test_a_model_taught_on_two_stains_maps_a_file_that_keeps_them_as_frames(tmp_path):
    stains = np.random.default_rng(0).poisson(100, (2, 96, 96)).astype(np.uint16)
    stains[0, 20:30, 20:30] = stains[:, 60:70, 60:70] = 3000
    tifffile.imwrite(tmp_path / "a.tif", stains, imagej=True, metadata={"axes": "CYX"})
    teacher, together = ns.Teacher(), ns.open_image(stains, channel_axis=0)
    teacher.set_examples("a", together, points=[(65, 65)])
    model = teacher.fit()
    expected = ns.saliency_map(together, model)
    assert expected[65, 65] > 0.5 > expected[25, 25]
    written = ns.predict_files(tmp_path, tmp_path / "maps", model, format="npy").written
    for found in (
        ns.saliency_map(tmp_path / "a.tif", model),
        model.predict(tmp_path / "a.tif"),
        np.load(written[tmp_path / "a.tif"]),
    ):
        np.testing.assert_allclose(found, expected, atol=1e-5)

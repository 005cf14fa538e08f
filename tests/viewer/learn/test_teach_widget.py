import dask.array as da
import numpy as np
import pytest

import napari_saliency as ns
from napari_saliency.models.features.sets import FeatureSet
from napari_saliency.viewer import teach
from napari_saliency.viewer.common import model_chooser
from napari_saliency.viewer.common.source import Source
from napari_saliency.viewer.learn.marks import Marks, painted_marks

REDS, BLUES = [(40, 40), (150, 210), (200, 60)], [(50, 190), (120, 110)]


@pytest.fixture
def discs():
    image = np.full((256, 256, 3), 90, np.uint8)
    grid = np.indices((256, 256)).transpose(1, 2, 0)
    for centres, colour in [(REDS, (200, 60, 60)), (BLUES, (60, 60, 200))]:
        for centre in centres:
            image[np.linalg.norm(grid - centre, axis=2) < 14] = colour
    return image


def prefers(heatmap, these, those):
    return min(heatmap[place] for place in these) > 3 * max(heatmap[place] for place in those)


def test_each_stroke_retrains_on_kept_features(user, discs, monkeypatch, tmp_path):
    viewer = user.viewer
    viewer.add_image(discs, name="discs")
    widget, saliency = user.open("Teach"), user.open("Saliency")
    assert "Mark what matters" in user.fail(widget)

    def after(change):
        before = widget.model
        change()
        user.qtbot.waitUntil(lambda: widget.model is not before, timeout=60_000)
        return viewer.layers["discs: taught (× chance)"].data

    user.click(widget.matters_button)
    marks = viewer.layers.selection.active
    assert prefers(after(lambda: marks.paint(REDS[0], marks.selected_label)), REDS, BLUES)
    assert (viewer.layers.selection.active, viewer.layers[-1], marks.mode) == (
        marks,
        marks,
        "paint",
    )
    assert user.seen_at(*REDS[2])[1] > 100
    assert np.abs(user.seen_at(230, 150) - 90).max() < 15

    with monkeypatch.context() as patch:
        patch.setattr(FeatureSet, "extract", None)
        assert not prefers(after(lambda: marks.paint(BLUES[0], 1)), REDS, BLUES)
        assert prefers(after(marks.undo), REDS, BLUES)

    viewer.add_image(discs[::-1], name="other")
    user.run(widget, widget.apply_button)
    applied = viewer.layers["other: taught (× chance)"].data
    assert prefers(applied[::-1], REDS, BLUES)
    assert "taught" in saliency.model.menu.choices
    monkeypatch.setattr(model_chooser, "ask_save_path", lambda *_: tmp_path / "reds.json")
    user.run(widget, widget.save_button)
    np.testing.assert_allclose(ns.saliency_map(discs[::-1], tmp_path / "reds.json"), applied)

    user.click(widget.click_button)
    after(lambda: viewer.layers["other: clicked"].add((255 - 40, 40)))
    assert widget.model.trained_on["images"] == 2
    after(lambda: viewer.layers.remove("other"))
    assert widget.model.trained_on["images"] == 1
    viewer.layers.remove(marks)
    user.qtbot.waitUntil(lambda: "discs: taught (× chance)" not in viewer.layers)


def test_learn_takes_the_user_s_own_points(user, discs):
    user.viewer.add_image(discs, scale=(2, 2), translate=(100, 0))
    points = user.viewer.add_points([np.multiply(BLUES[0], 2) + np.array([100, 0])])
    widget = user.open("Teach")
    user.run(widget)
    assert widget.marks.value is points
    assert prefers(user.viewer.layers[1].data, BLUES, REDS)


def test_marks_are_read_on_their_own_frames(model_viewer, discs):
    image = model_viewer.add_image(da.from_array(np.stack([discs[::-1]] * 5 + [discs])))
    model_viewer.dims.set_point(0, 5)
    source = Source.of(model_viewer, image)
    painted = painted_marks(source)
    painted.data[0, 35:45, 35:45], painted.data[0, 45:55, 185:195] = 1, 2
    points = model_viewer.add_points([(2, 215, 40), (2, 999, 0)])
    masks = Marks.read(source, [painted, points]).masks()
    assert set(masks) == {(2,), (5,)}
    np.testing.assert_array_equal(masks[5,], painted.data[0])
    assert np.argwhere(masks[2,]).tolist() == [[215, 40]]
    teach(model_viewer, {image: [painted, points]})
    assert prefers(np.asarray(model_viewer.layers[1].data[0])[::-1], REDS, BLUES)


def test_a_segmentation_is_not_taken_for_marks(model_viewer, discs):
    labels = model_viewer.add_labels(np.eye(256, dtype=int) * 7)
    with pytest.raises(ns.SaliencyError, match="only label 1"):
        teach(model_viewer, {model_viewer.add_image(discs): labels})

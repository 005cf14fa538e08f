import numpy as np
import pandas as pd
import pytest
from PIL import Image

from napari_saliency.viewer import add_saliency
from napari_saliency.viewer.study.readers import get_reader

TABLE = "image,subject,x,y,duration_ms\n" + "".join(
    f"{image},{subject},{x},{y},900\n"
    for image in ("page", "copy")
    for subject in "pq"
    for x, y in [(60, 140), (64, 144), (56, 136)]
)


@pytest.fixture
def table(tmp_path):
    (path := tmp_path / "fixations.csv").write_text(TABLE)
    return path


@pytest.fixture
def widget(user, viewer, spot, table):
    viewer.add_image(spot, name="page")
    widget = user.open("Compare with gaze")
    user.screenshot()  # Lets the dock take its room.
    viewer.reset_view()
    widget.fixations.table.line.value = str(table)
    widget.rivals.tick("fast", False)
    widget.rivals.tick("itti")
    return widget


def test_show_fixations_and_choose_an_observer(user, viewer, widget):
    before = user.screenshot()
    user.run(widget, widget.show_button)
    assert np.abs(user.seen_at(140, 60) - user.seen_at(140, 60, before)).max() > 50
    assert (user.seen_at(20, 150) == user.seen_at(20, 150, before)).all()
    assert widget.status.text() == "6 fixations of 2 observers. Dropped 6 rows of other images."
    widget.observer.value = "q"
    assert set(viewer.layers["page: fixations"].features["subject"]) == {"q"}


def test_compare_shows_scores_curves_and_the_difference(user, viewer, widget, tmp_path):
    widget.rivals.tick(heatmap := add_saliency(viewer, viewer.layers["page"], "itti"))
    user.run(widget)
    assert not heatmap.visible
    red, _, blue = user.seen_at(148, 48)
    assert blue > red + 50  # People looked where the model sees nothing.
    means = widget.scores.evaluation.means
    assert list(means.index) == ["itti", heatmap.name, "center", "observers"]
    assert means["NSS"].iloc[0] == pytest.approx(means["NSS"].iloc[1], abs=1e-3)
    assert widget.results.table.item(0, 0).text() == f"{means['AUC'].iloc[0]:.3f}"
    assert not widget.results.curves.widget(0).pixmap().isNull()
    results = widget.results
    assert "can fall below a model" in results.table.toolTip()
    assert results.curves.y() > results.table.geometry().bottom()
    assert results.curves.height() > results.curves.widget(0).sizeHint().height()
    count = len(viewer.layers)
    user.run(widget)
    assert len(viewer.layers) == count
    widget.export(tmp_path / "out.csv")
    user.wait(widget)
    assert pd.read_csv(tmp_path / "out.csv").groupby("model").size().tolist() == [6, 6, 6]


def test_a_whole_study(user, widget, spot, tmp_path):
    for name in ("page", "copy"):
        Image.fromarray(spot).save(tmp_path / f"{name}.png")
    widget.fixations.table.line.value, widget.folder.line.value = "", str(tmp_path)
    user.run(widget)
    assert widget.status.text() == "Means over 2 images."
    assert "[" in widget.results.table.item(0, 0).toolTip()
    assert len(widget.scores.at_fixations()) == 2 * 12


def test_errors_ask_for_what_the_options_give(user, viewer, widget, table):
    table.write_text("FPOGX,FPOGY,FPOGD\n0.5,0.5,0.2\n")
    assert "Give the screen's size" in user.fail(widget, widget.show_button)
    widget.fixations.fields["screen"].value = "1920 by 1080"
    assert "width and a height" in user.fail(widget, widget.show_button)
    widget.fixations.fields["screen"].value = "1920x1080"
    widget.fixations.fields["placement"].value = "center"
    user.run(widget, widget.show_button)
    assert viewer.layers["page: fixations"].data.tolist() == [[100, 150]]
    widget.rivals.tick("itti", False)
    assert "Choose a model" in user.fail(widget)


def test_deleting_the_image_during_work_leaves_nothing(user, viewer, widget):
    user.click(widget.run_button)
    viewer.layers.clear()
    user.wait(widget)
    assert (len(viewer.layers), widget.scores) == (0, None)


def test_an_opened_table_lands_on_the_image_and_in_the_widget(user, viewer, spot, table):
    image = viewer.add_image(spot, name="page", scale=(2, 2), translate=(5, 9))
    table = table.rename(table.with_suffix(".txt"))
    _, points = viewer.open(table, plugin="napari-saliency")
    np.testing.assert_allclose(points.data_to_world(points.data[0]), image.data_to_world((140, 60)))
    widget = user.open("Compare with gaze")
    user.run(widget, widget.show_button)
    assert [layer.name for layer in viewer.layers][2:] == ["page: scanpaths", "page: fixations"]


def test_without_an_image_a_table_opens_as_it_is(viewer, table):
    table = table.rename(table.with_suffix(".txt"))
    paths, points = viewer.open(table, plugin="napari-saliency")
    assert points.data[[0, -1]].tolist() == [[0, 140, 60], [1, 136, 56]]
    assert len(paths.data) == 8
    table.write_text("FPOGX,FPOGY,FPOGD\n0.5,0.25,0.2\n")
    _, points = viewer.open(table, plugin="napari-saliency")
    assert (points.name, points.data.tolist()) == ("fixations: fixations (0 to 1)", [[0.25, 0.5]])
    table.write_text("fixation x [normalized],fixation y [normalized]\n0.75,0.5\n")
    assert viewer.open(table, plugin="napari-saliency")[1].data.tolist() == [[0.5, 0.75]]


def test_other_tables_are_left_to_other_readers(model_viewer, table, tmp_path):
    assert get_reader(str(table))
    path = str(tmp_path / "own.csv")
    features = {"x": [1], "y": [2], "subject": ["p"]}
    for layer in (
        model_viewer.add_points([[1, 2]], features=features),
        model_viewer.add_shapes([[[0, 0], [5, 5]]]),
    ):
        layer.save(path)
        assert get_reader(path) is None
        assert isinstance(model_viewer.open(path)[0], type(layer))
    for content in (b"x,y,intensity\n1,2,3\n", b"", bytes(range(256)) * 9):
        table.write_bytes(content)
        assert get_reader(str(table)) is None

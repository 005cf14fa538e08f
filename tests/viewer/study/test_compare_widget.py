import numpy as np
import pandas as pd
import pytest
from PIL import Image

from napari_saliency import SaliencyError, Study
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
    widget.form.models.tick("fast", False)
    widget.form.models.tick("itti")
    return widget


def scored(widget):
    """The number of fixations behind the scores on display."""
    return widget.scores.scores.per_image.query("model == 'center'").fixations.sum()


def settle(user, widget):
    user.qtbot.waitUntil(lambda: widget.scores is not None and not widget.busy, timeout=60_000)


def test_show_fixations_with_their_legend_and_times(user, viewer, widget):
    user.run(widget, widget.show_button)
    assert np.ptp(user.seen_at(133, 53)) > 20  # The picture is grey.
    assert np.ptp(user.seen_at(20, 150)) == 0
    assert widget.status.text() == "6 fixations of 2 observers. Dropped 6 rows of other images."
    assert widget.navigator.legend.text().count("●") == 2
    points, paths = viewer.layers["page: fixations"], viewer.layers["page: scanpaths"]
    widget.navigator.slider.setValue(1000)
    assert points.shown.tolist() == [True, True, False] * 2
    assert paths.edge_color[:, 3].tolist() == [1, 0, 1, 0]
    widget.navigator.play_button.click()
    user.qtbot.waitUntil(lambda: bool(points.shown.all()), timeout=30_000)


def test_compare_shows_scores_plots_and_the_difference(user, viewer, widget, tmp_path):
    widget.form.models.tick(heatmap := add_saliency(viewer, viewer.layers["page"], "itti"))
    user.run(widget)
    assert not heatmap.visible
    red, _, blue = user.seen_at(150, 48)
    assert blue > red + 40  # People looked where the model sees nothing.
    assert viewer.layers[-1].name == "page: fixations"
    means, results = widget.scores.scores.means, widget.results
    assert list(means.index) == ["itti", heatmap.name, "center", "observers"]
    assert means["NSS"].iloc[0] == pytest.approx(means["NSS"].iloc[1], abs=1e-3)
    shown = results.tables["Scores"]
    assert shown.texts[:2].values.tolist() == [["AUC", ""], ["itti", f"{means['AUC'].iloc[0]:.3f}"]]
    assert not shown.horizontalScrollBar().isVisible()
    results.tabs.setCurrentWidget(results.plots)
    for kind, label in [("Means", "AUC"), ("First to last", "AUC"), ("ROC", "True positive rate")]:
        results.kind.value = kind
        assert results.canvas.figure.axes[0].get_ylabel() == label
    count = len(viewer.layers)
    user.run(widget)
    assert len(viewer.layers) == count
    widget.files.export(tmp_path / "out.csv")
    user.wait(widget)
    assert pd.read_csv(tmp_path / "out.csv").groupby("model").size().tolist() == [6, 6, 6]


def test_the_scores_follow_the_observer_and_the_deleted_points(user, viewer, widget):
    user.run(widget)
    points = viewer.layers["page: fixations"]
    widget.navigator.observer.value = "q"
    settle(user, widget)
    assert (set(points.features["subject"]), scored(widget)) == ({"q"}, 3)
    assert "observer q" in widget.results.caption.text()
    points.selected_data = {1}
    points.remove_selected()
    settle(user, widget)
    assert scored(widget) == 2
    widget.navigator.observer.value = None
    user.run(widget)
    assert (points.features["fixation"].tolist(), scored(widget)) == ([1, 2, 3, 1, 3], 5)
    widget.form.filter.restore_button.native.click()
    settle(user, widget)
    assert scored(widget) == 6


def test_a_new_image_file_or_model_takes_the_scores_away(user, viewer, widget, spot, table):
    for change in (
        lambda: widget.form.models.tick("torralba"),
        lambda: viewer.add_image(spot, name="copy"),
        lambda: setattr(viewer.layers["copy"], "data", spot[::-1]),
        lambda: setattr(widget.fixations.table.line, "value", str(table.with_name("other.csv"))),
    ):
        user.run(widget)
        assert widget.results.isVisible()
        change()
        assert (widget.scores, widget.results.isVisible()) == (None, False)
        assert not any(layer.visible for layer in viewer.layers if "− people" in layer.name)


def test_stepping_through_a_whole_study(user, viewer, widget, spot, tmp_path):
    Image.fromarray(spot).save(tmp_path / "page.png")
    Image.fromarray(spot[:, :200]).save(tmp_path / "copy.png")
    viewer.layers.clear()
    widget.fixations.table.line.value, widget.folder.line.value = "", str(tmp_path)
    user.run(widget)
    assert widget.results.caption.text() == "The whole study, all observers. Means over 2 images."
    assert " [" in widget.results.tables["Scores"].texts["value"].iloc[1]
    assert (viewer.layers[0].name, viewer.layers[0].data.shape[1]) == ("copy", 200)
    count = len(viewer.layers)
    widget.navigator.image.forward.click()
    user.wait(widget)
    assert (viewer.layers[0].name, len(viewer.layers), scored(widget)) == ("page", count, 12)
    widget.navigator.observer.forward.click()
    user.wait(widget)
    assert scored(widget) == 6
    widget.navigator.trial.forward.click()
    user.wait(widget)
    assert widget.results.caption.text().startswith("page, observer p, trial 1.")
    assert scored(widget) == len(viewer.layers["page: fixations"].data) == 3


def test_what_a_file_leaves_open_is_answered_with_menus(user, viewer, widget, table):
    table.write_text("east,south\n" + "".join(f"{950 + n},540\n" for n in range(12)))
    user.run(widget, widget.show_button)
    dialog = widget.fixations.dialog
    assert list(dialog.preview.texts.columns) == ["east", "south"]
    dialog.columns["x"].set("east")
    dialog.columns["y"].set("south")
    dialog.accept()
    user.wait(widget)
    dialog = widget.fixations.dialog
    assert dialog.picture.caption.startswith("0% ")
    dialog.fields["screen"].set((1920, 1080))
    dialog.fields["placement"].set("center")
    assert (dialog.picture.box, dialog.picture.caption[:4]) == ((810, 440, 300, 200), "100%")
    dialog.accept()
    user.wait(widget)
    assert viewer.layers["page: fixations"].data[0].tolist() == [100, 140]
    user.run(widget, widget.fixations.options_button)
    given = widget.fixations.options()
    assert widget.fixations.dialog.options() == given
    widget.fixations.dialog.reject()
    widget.form.models.tick("itti", False)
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


def test_one_image_is_saved_with_its_own_regions_and_deletions(user, viewer, widget, spot, table):
    table.write_text("subject,x,y\np,60,140\np,200,30\np,64,144\nq,70,150\n")
    widget.form.areas.layer.value = viewer.add_shapes([[(0, 0), (50, 50)]])
    user.run(widget)
    with pytest.raises(SaliencyError, match="names files"):
        widget.files.save_study(table.with_name("study.json"))
    Image.fromarray(spot).save(table.with_name("other.png"))
    viewer.open(table.with_name("other.png"))
    widget.form.areas.layer.value = viewer.add_shapes([[(100, 0), (199, 100)]])
    user.run(widget)
    points = viewer.layers["other: fixations"]
    points.selected_data = {1}
    points.remove_selected()
    settle(user, widget)
    widget.files.save_study(table.with_name("study.json"))
    user.wait(widget)
    again = Study.open(table.with_name("study.json")).run()
    pd.testing.assert_frame_equal(again.scores.means, widget.scores.scores.means)
    assert again.areas.per_trial.fixation_share.tolist() == [1, 1]
    viewer.layers.selection.active = viewer.layers["page"]
    user.run(widget)
    assert widget.scores.areas.per_trial.fixations.tolist() == [0, 0]


def test_a_data_set_of_maps_is_scored_without_drawing(user, widget, spot, tmp_path):
    for folder in ("stimuli", "maps"):
        (tmp_path / "set" / folder).mkdir(parents=True)
        Image.fromarray(spot[..., 0]).save(tmp_path / "set" / folder / "a.png")
    widget.fixations.table.line.value, widget.folder.line.value = "", str(tmp_path / "set")
    widget.form.models.add_folder(tmp_path / "set" / "maps")
    user.run(widget)
    assert widget.scores.scores.means.loc["maps", "CC"] == pytest.approx(1)

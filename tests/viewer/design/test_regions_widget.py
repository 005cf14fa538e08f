import numpy as np
import pandas as pd
import pytest
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QFileDialog

import napari_saliency as ns

MODEL = "buzatu"
BOX = np.array([(79.5, 129.5), (79.5, 209.5), (149.5, 209.5), (149.5, 129.5)])


def share(image, window=np.s_[80:150, 130:210]):
    saliency = ns.saliency_map(image, MODEL)
    return saliency[window].sum() / saliency.sum()


@pytest.fixture
def widget(user):
    widget = user.open("Hotspots and regions")
    widget.model.menu.value = MODEL
    return widget


@pytest.fixture
def shown(widget, user):
    """Wait until a column of the table on screen holds these texts."""

    def wait(column, texts):
        def check():
            model = widget.view.model()
            assert [model.index(row, column).data() for row in range(model.rowCount())] == texts
            assert not widget.busy

        user.qtbot.waitUntil(check, timeout=60_000)

    return wait


@pytest.fixture
def save_as(monkeypatch, tmp_path):
    def choose(name):
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / name), ""))
        return tmp_path / name

    return choose


def test_run_draws_the_heatmap_and_numbered_hotspots(user, viewer, widget, photo):
    viewer.add_image(photo)
    before = user.screenshot()
    user.run(widget)
    user.run(widget)
    _, heatmap, points = viewer.layers
    after = user.screenshot()
    assert (np.abs(after - before).sum(axis=2) > 30).mean() > 0.02
    y, x = points.data[0]
    mark = np.array([user.seen_at(y + i, x + j, after) for i in range(-5, 6) for j in range(-5, 6)])
    assert mark.max(axis=1).min() < 90
    assert mark.min(axis=1).max() > 150
    np.testing.assert_allclose(heatmap.data, ns.saliency_map(photo, MODEL), atol=1e-5)
    assert widget.view.model().rowCount() == len(points.data)


def test_the_table_follows_drawn_shapes(user, viewer, widget, photo, shown):
    viewer.add_image(photo)
    user.run(widget, widget.draw_button)
    shapes = viewer.layers[-1]
    user.run(widget)
    assert viewer.layers.selection.active is shapes
    assert shapes.mode == "add_rectangle"
    shapes.add_rectangles(BOX)
    shown(1, [f"{share(photo):.1%}"])
    assert list(viewer.layers[-1].text.values) == [f"Region 1: {share(photo):.0%}"]
    shapes.translate = (100, -100)
    shown(1, [f"{share(photo, np.s_[180:250, 30:110]):.1%}"])
    shapes.add_ellipses(BOX)
    shown(0, ["Region 1", "Region 2"])
    shapes.data = []
    shown(0, [])


def test_the_table_follows_the_mouse_and_then_rests(user, viewer, widget, photo, shown):
    viewer.add_image(photo)
    user.run(widget)
    user.run(widget, widget.draw_button)
    shapes = widget.regions.value
    canvas = viewer.window._qt_viewer.canvas.native
    start = canvas.rect().center()
    user.qtbot.mousePress(canvas, Qt.MouseButton.LeftButton, pos=start)
    areas = []
    for distance in (40, 90):
        user.qtbot.mouseMove(canvas, start + QPoint(distance, distance))
        user.qtbot.waitUntil(lambda: shapes.nshapes and np.ptp(shapes.data[0][:, 0]) > 0)
        user.qtbot.wait(50)
        areas.append(np.ptp(shapes.data[0], axis=0).prod() / photo[..., 0].size)
        shown(2, [f"{areas[-1]:.1%}"])
    user.qtbot.mouseRelease(canvas, Qt.MouseButton.LeftButton, pos=start + QPoint(90, 90))
    assert areas[1] > 2 * areas[0]
    user.qtbot.wait(300)
    user.wait(widget)
    with user.qtbot.assertNotEmitted(widget.view.model().modelReset, wait=300):
        assert shapes.nshapes == 1


def test_the_table_follows_paint_undo_and_the_slider(user, viewer, widget, photo, shown):
    frames = np.stack([photo, photo[::-1]])
    image = viewer.add_image(frames)
    viewer.dims.set_point(0, 0)
    labels = widget.regions.value = viewer.add_labels(np.zeros(photo.shape[:2], np.uint8))
    user.run(widget)
    labels.data_setitem(tuple(np.mgrid[80:150, 130:210].reshape(2, -1)), 3)
    shown(1, [f"{share(photo):.1%}"])
    viewer.dims.set_point(0, 1)
    shown(1, [f"{share(frames[1]):.1%}"])
    image.data = frames[:, :, ::-1]
    shown(1, [f"{share(frames[1, :, ::-1]):.1%}"])
    labels.undo()
    shown(0, [])


@pytest.mark.parametrize("kind", ["shapes", "labels"])
def test_names_are_edited_and_exported_as_text(user, viewer, widget, photo, shown, save_as, kind):
    viewer.add_image(photo)
    painted = np.zeros(photo.shape[:2], int)
    painted[80:150, 130:210] = 7
    widget.regions.value = (
        viewer.add_shapes([BOX]) if kind == "shapes" else viewer.add_labels(painted)
    )
    user.run(widget)
    for name in ("first", "=1+<b>"):
        model = widget.view.model()
        model.setData(model.index(0, 0), name, Qt.ItemDataRole.EditRole)
        shown(0, [name])
    table = save_as("regions.csv")
    user.run(widget, widget.export_button)
    (row,) = pd.read_csv(table).itertuples()
    assert (row.region, row.attention_share) == ("'=1+<b>", pytest.approx(share(photo), 1e-4))
    page = save_as("report.html")
    user.run(widget, widget.report_button)
    assert "<td>=1+&lt;b&gt;</td>" in page.read_text(encoding="utf-8")


def test_two_images_stand_side_by_side(user, viewer, widget, photo, shown):
    viewer.add_image(photo)
    flat = np.full_like(photo, (0, 200, 0))
    widget.other.value = viewer.add_image(flat, visible=False)
    shapes = widget.regions.value = viewer.add_shapes([BOX])
    user.run(widget)
    pictures = viewer.layers[3]
    rows, columns = pictures.data.shape[:2]
    red, green, _ = user.seen_at(*pictures.data_to_world((0.9 * rows, 0.05 * columns)))
    assert red > green
    red, green, _ = user.seen_at(*pictures.data_to_world((0.9 * rows, 0.6 * columns)))
    assert green > red + 80
    shown(3, [f"{share(flat) - share(photo):+.1%}"])
    shapes.add_rectangles(BOX + 100)
    shown(0, ["Region 1", "Region 2"])
    widget.other.value = None
    user.run(widget)
    assert pictures not in viewer.layers


def test_no_stale_numbers_stay(user, viewer, widget, photo, shown):
    image = viewer.add_image(photo)
    shapes = widget.regions.value = viewer.add_shapes([BOX])
    user.run(widget)
    widget.center_prior.value = False
    assert widget.table is None
    user.run(widget)
    viewer.layers.remove(shapes)
    user.qtbot.waitUntil(lambda: "region" not in widget.table)
    viewer.layers.remove(image)
    shown(0, [])
    assert not widget.export_button.enabled
    assert "Choose an image" in user.fail(widget)


def test_a_closed_widget_follows_nothing(user, viewer, widget, photo):
    image = viewer.add_image(photo)
    user.run(widget)
    marks = viewer.layers[-1].data.copy()
    viewer.window.remove_dock_widget(widget)
    image.data = photo[::-1]
    user.qtbot.wait(150)
    assert not widget.busy
    np.testing.assert_array_equal(viewer.layers[-1].data, marks)

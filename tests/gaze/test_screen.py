import numpy as np
import pytest

from napari_saliency import SaliencyError, Viewing, load_dataset, read_fixations

IMAGE = {"cat": np.zeros((300, 400))}
TOBII = "Screen resolution: {}\nFixationDuration|MappedFixationPointX|MappedFixationPointY\n9|50|60"


@pytest.mark.parametrize(
    ("placement", "on_screen"),
    [
        ("center", "860,465"),
        ("fit", "601.3,271.3"),
        ("stretch", "481.9,271.3"),
        ("corner", "100,75"),
        ((10, 20, 800, 600), "210.5,170.5"),
    ],
)
def test_placements_find_the_same_spot(write, placement, on_screen):
    path = write(f"x,y\n{on_screen}\n")
    table = read_fixations(path, IMAGE, screen=(1920, 1080), placement=placement)
    np.testing.assert_allclose(table[["x", "y"]], [[100, 75]])


def test_each_image_is_placed_by_its_own_size(write):
    images = IMAGE | {"dog": np.zeros((100, 100))}
    path = write("image,x,y\ncat,0.5,0.5\ndog,0.5,0.5\n")
    table = read_fixations(path, images, units="normalized", screen=(800, 600), placement="center")
    assert table[["x", "y"]].values.tolist() == [[199.5, 149.5], [49.5, 49.5]]


def test_origin_and_units_in_the_heading(write):
    table = read_fixations(write("x_norm,y_norm\n0.25,0.1\n"), IMAGE, origin="bottom-left")
    assert table[["x", "y"]].values.tolist() == [[99.5, 269.5]]


def test_a_full_screen_image_needs_no_placement(write):
    assert load_dataset(IMAGE, write(TOBII.format("400 x 300")))[0].points.tolist() == [[60, 50]]


@pytest.mark.parametrize("read_first", [False, True])
@pytest.mark.parametrize(
    ("screen", "message"),
    [("1280 x 1024", "1280 × 1024 screen, but the image is 400 × 300"), ("?", "unknown size")],
)
def test_screen_positions_are_never_taken_for_the_images(write, screen, message, read_first):
    path = write(TOBII.format(screen))
    with pytest.raises(SaliencyError, match=message):
        load_dataset(IMAGE, read_fixations(path).query("x > 0") if read_first else path)


def test_a_placement_needs_both_sizes(write):
    path = write("x,y\n5,6\n")
    with pytest.raises(SaliencyError, match="needs the screen's size"):
        read_fixations(path, IMAGE, placement="center")
    with pytest.raises(SaliencyError, match="needs the images"):
        read_fixations(path, screen=(800, 600), placement="center")


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        ("0.5,0.996", {"units": "normalized"}, (49.5, 99.1)),
        ("0,1", {"units": "normalized"}, (-0.5, 99.5)),
        ("50,0", {"units": "percent", "origin": "bottom-left"}, (49.5, 99.5)),
        ("7,0", {"origin": "bottom-left"}, (7, 99)),
        ("0,0", {"origin": "center-up"}, (49.5, 49.5)),
    ],
)
def test_pixel_centres_are_whole_numbers_throughout(write, cells, options, expected):
    table = read_fixations(write("x,y\n" + f"{cells}\n" * 4), image_size=(100, 100), **options)
    np.testing.assert_allclose(table[["x", "y"]], [expected] * 4, atol=1e-5)
    assert table.attrs["off_image"] == 0


@pytest.mark.parametrize(
    ("units", "cells"),
    [
        ("pix", (100, 50)),
        ("norm", (100 / 800, 50 / 500)),
        ("height", (0.1, 0.05)),
        ("cm", (2.5, 1.25)),
        ("deg", (2.5, 1.25)),  # From 57.3 cm, a degree spans a centimetre.
    ],
)
def test_psychopys_units(write, units, cells):
    screen = {"screen": (1600, 1000), "screen_cm": 40, "distance_cm": 57.294}
    path = write("x,y\n{},{}\n".format(*cells))
    table = read_fixations(path, IMAGE, units=units, placement="center", **screen)
    np.testing.assert_allclose(table[["x", "y", "pixels_per_degree"]], [[299.5, 99.5, 40]], 1e-4)


def test_degrees_need_only_their_scale_and_a_heading_does_not_say_which_way_is_up(write):
    path = write("x_deg,y_deg\n2,1\n")
    with pytest.raises(SaliencyError, match="Give the origin"):
        read_fixations(path, IMAGE)
    with pytest.raises(SaliencyError, match="pixels per degree"):
        read_fixations(path, IMAGE, origin="center-down")
    table = read_fixations(path, IMAGE, origin="center-down", pixels_per_degree=30)
    assert table[["x", "y"]].values.tolist() == [[259.5, 179.5]]


@pytest.mark.parametrize("when", ["reading", "scoring", "both"])
@pytest.mark.parametrize(
    ("placement", "spans"),
    [
        ("fit", [(27, 36), (27, 27)]),
        ("center", [(4.8, 6.4), (60, 60)]),
        ("stretch", [(27, 48), (27, 48)]),
    ],
)
def test_degrees_follow_each_images_size_on_the_screen(write, placement, spans, when):
    images = {"small": np.zeros((192, 256)), "large": np.zeros((2400, 2400), np.uint8)}
    table = read_fixations(
        write("image,x,y\nsmall,960,540\nlarge,960,540\n"),
        images,
        screen=(1920, 1080),
        placement=placement,
        pixels_per_degree=None if when == "scoring" else 40,
    )
    stimuli = [
        s.seen(Viewing(None if when == "reading" else 40)) for s in load_dataset(images, table)
    ]
    np.testing.assert_allclose([stimulus.open().span for stimulus in stimuli], spans)


def test_a_screen_given_by_its_diagonal_is_shared_by_the_images_on_it(write):
    table = read_fixations(write("x,y\n800,450\n"), IMAGE, screen=(1600, 900), placement="center")
    (stimulus,) = load_dataset(IMAGE, table)
    quarter = Viewing.of("24in@60cm").screen[1] / 4
    assert stimulus.seen("24in@60cm").open().span[1] == pytest.approx(quarter)
    assert table.iloc[0, -4:].tolist() == [600, 300, 400, 300]

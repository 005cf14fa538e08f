import numpy as np
import pytest

from napari_saliency import SaliencyError, load_dataset, read_fixations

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

import numpy as np
import pytest

from napari_saliency import SaliencyError, read_fixations

SIZE = np.array([800, 600])
POINTS = np.random.default_rng(0).uniform(0.1, 0.9, (40, 2)) * SIZE


@pytest.fixture
def read(write):
    def read(points, header="x,y", size=SIZE, **options):
        path = write("\n".join([header, *(f"{x},{y}" for x, y in points)]))
        return read_fixations(path, image_size=tuple(size), log=False, **options)

    return read


@pytest.mark.parametrize(
    ("points", "message", "options"),
    [
        ((POINTS + 0.5) / SIZE * 100, "units: percent", {"units": "percent"}),
        (POINTS - (SIZE - 1) / 2, "origin: center-up or", {"origin": "center-down"}),
        ((POINTS - (SIZE - 1) / 2) * (1, -1), "origin: center-up or", {"origin": "center-up"}),
        (POINTS + np.array([560, 240]), "screen", {"screen": (1920, 1080), "placement": "center"}),
    ],
)
def test_other_coordinates_are_refused_with_the_option_that_places_them(
    read, points, message, options
):
    with pytest.raises(SaliencyError, match=message):
        read(points)
    np.testing.assert_allclose(read(points, **options)[["x", "y"]], POINTS)
    np.testing.assert_allclose(read(points, units="pixels")[["x", "y"]], points)
    assert len(read(points[:5])) == 5


def test_small_positions_pass_on_a_small_image_or_under_a_heading_in_pixels(read):
    assert len(read(POINTS / 8, size=(128, 96))) == len(read(POINTS / 8, "x [px],y [px]")) == 40


@pytest.mark.parametrize(("zeros", "dropped"), [(1, 0), (3, 3), (200, 200)])
def test_many_rows_at_zero_are_lost_track(read, zeros, dropped):
    table = read([*POINTS, (0, 5), *[(0, 0)] * zeros])
    assert (len(table), sum(table.attrs["dropped"].values())) == (41 + zeros - dropped, dropped)

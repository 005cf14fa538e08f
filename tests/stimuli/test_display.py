import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage import measure

from napari_saliency import SaliencyError, search_display
from napari_saliency.stimuli import DISPLAYS


def items(mask):
    return measure.regionprops(measure.label(mask))


@given(
    name=st.sampled_from(sorted(DISPLAYS)),
    set_size=st.integers(2, 25),
    jitter=st.floats(0, 1),
    variety=st.floats(0, 1),
    seed=st.integers(0, 10**6),
)
def test_masks_hold_every_item_apart(name, set_size, **settings):
    display = search_display(name, set_size=set_size, size=301, **settings)
    ink = display.target | display.distractors
    assert (display.image.shape, display.image.dtype) == ((301, 301, 3), np.uint8)
    assert np.array_equal(ink, (display.image != 255).any(axis=2))
    assert (len(items(display.target)), len(items(ink))) == (1, set_size)


def test_the_seed_decides_the_display():
    first, again, other = (search_display("colour_singleton", seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first.image, again.image)
    assert not np.array_equal(first.image, other.image)


@pytest.mark.parametrize(("name", "ratio"), [("larger", 1.6), ("smaller", 1 / 1.6)])
def test_size_singletons_differ_by_the_stated_ratio(name, ratio):
    display = search_display(f"{name}_singleton", shape="ellipse", set_size=9, size=900)
    target, other = items(display.target)[0], items(display.distractors)[0]
    assert target.axis_major_length / other.axis_major_length == pytest.approx(ratio, rel=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_orientation_singletons_turn_by_30_to_40_degrees(seed):
    display = search_display("orientation_singleton", shape="bar", set_size=9, seed=seed)
    turn = items(display.target)[0].orientation - items(display.distractors)[0].orientation
    assert 29 < abs((np.degrees(turn) + 90) % 180 - 90) < 41


def test_a_conjunction_target_shares_each_feature_but_not_both():
    display = search_display("conjunction")

    def kind(item):
        red, green, _ = display.image[tuple(np.round(item.centroid).astype(int))]
        return red > green, item.image.shape[0] > item.image.shape[1]

    assert kind(items(display.target)[0]) == (True, False)
    assert {kind(item) for item in items(display.distractors)} == {(True, True), (False, False)}


def test_jitter_contrast_and_variety():
    def measured(**settings):
        display = search_display("shape", set_size=16, size=400, **settings)
        found = items(display.distractors)
        places = np.array([item.centroid for item in found]) % 100
        darkest = ndimage.minimum(display.image[..., 0], display.target)
        return places.std(), np.std([item.area for item in found]), darkest

    assert measured(jitter=0) == (0, 0, 0)
    assert measured(jitter=1)[0] > 5
    assert measured(jitter=0, variety=1)[1] > 100
    assert measured(contrast=0.25, background=(200, 200, 200))[2] == 150


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("circles", {}, "no display"),
        ("colour_singleton", {"shape": "blob"}, "no shape"),
        ("orientation_singleton", {"shape": "disc"}, "round"),
        ("shape", {"set_size": 1}, "set_size"),
        ("shape", {"set_size": 9.5}, "whole number"),
        ("shape", {"jitter": np.nan}, "jitter"),
        ("shape", {"set_size": 400, "size": 100}, "size of 320"),
        ("shape", {"background": (0, 0, 300)}, "background"),
        ("shape", {"seed": -1}, "seed"),
    ],
)
def test_bad_arguments_are_named(name, settings, message):
    with pytest.raises(SaliencyError, match=message):
        search_display(name, **settings)


def test_several_targets_and_hand_drawn_items():
    display = search_display("larger_singleton", shape="square", targets=3, hand_drawn=1)
    assert [ndimage.label(ink)[1] for ink in (display.target, display.distractors)] == [3, 33]
    plain = search_display("larger_singleton", shape="square").distractors.sum() / 35
    areas = np.bincount(ndimage.label(display.distractors)[0].ravel())[1:] / plain
    assert 0.7**2 < areas.min() < 0.85 < 1.15 < areas.max() < 1.3**2
    with pytest.raises(SaliencyError, match="targets must be fewer"):
        search_display("shape", set_size=4, targets=4)

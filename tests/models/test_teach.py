import numpy as np
import pytest

import napari_saliency as ns
from napari_saliency.models.features.sets import FeatureSet


def discs(image):
    return image[..., 0] > 200, image[..., 1] > 200


@pytest.mark.parametrize("wanted", [0, 1])
def test_a_lesson_carries_over_to_other_images(study, wanted):
    first, *others = study[0].values()
    teacher = ns.Teacher()
    teacher.set_examples("a", first, labels=discs(first)[wanted] + 2 * discs(first)[1 - wanted])
    for image in others[:4]:
        density = ns.saliency_map(image, teacher.fit())
        assert density[discs(image)[wanted]].mean() > 5 * density[discs(image)[1 - wanted]].mean()


def test_features_are_computed_again_only_for_new_pixels(study, monkeypatch):
    calls, extract = [], FeatureSet.extract
    monkeypatch.setattr(FeatureSet, "extract", lambda *a: calls.append(1) or extract(*a))
    image, teacher = study[0]["image0"].copy(), ns.Teacher()
    for point in (25, 25), (60, 80):
        teacher.set_examples("a", image, points=[point])
        cached = teacher.predict("a")
    assert len(calls) == 1
    np.testing.assert_allclose(cached, teacher.fit().coarse_map(image), rtol=1e-5)
    image[:5] = 0
    teacher.set_examples("a", image, points=[(60, 80)])
    assert len(calls) == 3


def test_lessons_without_a_positive_example_are_refused(study):
    image, teacher = study[0]["image0"], ns.Teacher()
    teacher.set_examples("a", image, points=[(25, 25)])
    teacher.set_examples("b", image, points=[(-40, 25)])
    teacher.forget("a")
    with pytest.raises(ns.SaliencyError, match="Mark what matters"):
        teacher.fit()
    with pytest.raises(ns.SaliencyError, match="Labels must be"):
        teacher.set_examples("a", image, labels=np.full(image.shape[:2], 3))


def test_a_taught_model_keeps_its_scale(study, tmp_path):
    image, teacher = study[0]["image0"], ns.Teacher(viewing=ns.Viewing(pixels_per_degree=3))
    teacher.set_examples("a", image, points=[(25, 25)])
    teacher.fit().save(path := tmp_path / "taught.json")
    own, same, other = (ns.saliency_map(image, path, pixels_per_degree=n) for n in (None, 3, 6))
    np.testing.assert_array_equal(own, same)
    assert not np.allclose(own, other)

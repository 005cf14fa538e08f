import numpy as np
import pandas as pd
import pytest
from scipy import stats

from napari_saliency import SaliencyError, evaluate, saliency_at_fixations

IMAGES = {"a": np.zeros((20, 30)), "b": np.zeros((20, 30))}
MAP = np.random.default_rng(0).integers(0, 9, (20, 30)).astype(float)
LOOKS = pd.DataFrame(
    {
        "image": ["a", "b", "a", "a", "a"],
        "subject": ["p", "p", "p", "q", "p"],
        "x": [3.4, 10, -5, 29, 7.6],
        "y": [2, 11, 2, 19, 0],
        "task": "free",
        "trial": [1, 2, 1, 1, 1],
    }
)


def test_values_match_scipy():
    before = MAP.copy()
    table = saliency_at_fixations({"m": lambda _: MAP, "flat": lambda _: [[2]]}, IMAGES, LOOKS)
    own, flat = table[:5], table[5:].dropna(subset="saliency")
    assert own["fixation"].tolist() == [1, 1, 2, 1, 3]
    assert own["task"].tolist() == ["free"] * 5
    assert own["saliency"].isna().tolist() == [False, False, True, False, False]
    own, pixels = own.dropna(subset="saliency"), ([2, 11, 19, 0], [3, 10, 29, 8])
    np.testing.assert_array_equal(own["saliency"], before[pixels])
    np.testing.assert_allclose(own["z_score"], stats.zscore(before, axis=None)[pixels])
    ranks = stats.percentileofscore(before.ravel(), before[pixels], kind="mean")
    np.testing.assert_allclose(own["percentile"], ranks)
    assert flat[["model", "z_score", "percentile"]].values.tolist() == [["flat", 0, 50]] * 4


def test_means_are_the_scores():
    table = saliency_at_fixations("center", IMAGES, LOOKS[:4]).groupby("image")
    scores = evaluate("center", IMAGES, LOOKS[:4]).per_image
    np.testing.assert_allclose(table["z_score"].mean(), scores["NSS"], atol=1e-4)
    np.testing.assert_allclose(table["percentile"].mean() / 100, scores["AUC"], atol=1e-4)


def test_needs_a_table():
    with pytest.raises(SaliencyError, match="needs a table"):
        saliency_at_fixations("center", IMAGES)

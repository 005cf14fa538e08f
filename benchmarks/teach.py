"""How well a few clicks teach, on real cells."""

import argparse
from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from skimage import feature, measure

import napari_saliency as ns
from benchmarks.harness import DEFAULT_DATA, write_section

MATCH_PIXELS = 7
"""A found object is a cell if it lies this near to its centre: about one radius."""

CLICK_ERROR_PIXELS = 1.0
FIRST_SEED = 2000
"""The method's constants were chosen with other seeds."""


def cells(folder: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the DNA stain, and the centres of the cells that pH3 marks and of the others."""
    dna, ph3 = (tifffile.imread(folder / f"cells_{stain}.tif") for stain in ("dna", "ph3"))
    marked = measure.label(ndimage.gaussian_filter(ph3.astype(float), 0.7) > 45)
    dividing = np.array([one.centroid for one in measure.regionprops(marked) if one.area > 15])
    blobs = -ndimage.gaussian_laplace(np.sqrt(dna.astype(float)), 3.5)
    nuclei = feature.peak_local_max(blobs, 3, threshold_abs=0.05, exclude_border=False)
    return dna, dividing, nuclei[cdist(nuclei, dividing).min(axis=1) > MATCH_PIXELS + 2]


def f1_scores(image: np.ndarray, wanted: np.ndarray, others: np.ndarray, seeds: int) -> np.ndarray:
    """Return the F1 on the unclicked ``wanted`` cells, for each choice of five clicks a kind."""
    teacher, scores = ns.Teacher(), []
    for random in map(np.random.default_rng, range(FIRST_SEED, FIRST_SEED + seeds)):
        truth = random.permutation(wanted)
        clicks = [own[:5] for own in (truth, random.permutation(others))]
        clicks = [random.normal(own, CLICK_ERROR_PIXELS) for own in clicks]
        teacher.set_examples("cells", image, points=clicks[0], negative_points=clicks[1])
        found = ns.find_objects(image, teacher.fit()).table[["y", "x"]]
        is_near = cdist(found, truth) < MATCH_PIXELS
        rows, columns = linear_sum_assignment(is_near, maximize=True)
        matched = columns[is_near[rows, columns]]
        hits, clicked = np.sum(matched >= 5), np.sum(matched < 5)
        scores.append(2 * hits / (len(found) - clicked + len(truth) - 5))
    return np.array(scores)


def main() -> None:
    """Print the table, and with ``--write`` put it in the docs."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.teach", description=__doc__)
    parser.add_argument("--seeds", type=int, default=50, help="choices of clicks")
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA, help="folder of the data sets")
    parser.add_argument("--write", action="store_true", help="update docs/teach.md")
    options = parser.parse_args()
    dna, dividing, others = cells(options.data / "microscopy")
    lines = ["| Clicks | Cells | Mean F1 | Lowest | Choices with F1 ≥ 0.8 |", "|---" * 5 + "|"]
    for title, wanted, unwanted in [
        ("5 on dividing cells, 5 on others", dividing, others),
        ("5 on dividing cells alone", dividing, others[:0]),
        ("5 on any nuclei", np.vstack([dividing, others]), others[:0]),
    ]:
        f1 = f1_scores(dna, wanted, unwanted, options.seeds)
        passed = f"{np.sum(f1 >= 0.8)} of {len(f1)}"
        lines.append(f"| {title} | {len(wanted)} | {f1.mean():.2f} | {f1.min():.2f} | {passed} |")
    print(*lines, sep="\n")
    if options.write:
        write_section("teach.md", "cells", "\n".join(lines))


if __name__ == "__main__":
    main()

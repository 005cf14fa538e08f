"""``napari-saliency evaluate``."""

import argparse
from pathlib import Path

from napari_saliency.cli.gaze_options import add_gaze_options, fixations_from
from napari_saliency.cli.options import add_viewing
from napari_saliency.cli.progress import progress_bar


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    parser.add_argument("images", type=Path, help="a folder of images, or of a whole data set")
    parser.add_argument(
        "--model",
        action="append",
        metavar="NAME_OR_FILE",
        help="a model to score; repeat it for several (default: fast). center is always added",
    )
    parser.add_argument(
        "--test-images", type=Path, metavar="FILE", help="score only these images, one name a line"
    )
    parser.add_argument(
        "--ceiling", action="store_true", help="add how well the observers predict each other"
    )
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="also write scores.csv, scores-per-image.csv and roc.png here",
    )
    add_viewing(parser)
    parser.add_argument("--seed", type=int, default=0, help="fixes the bootstrap")
    add_gaze_options(parser)


def run(options: argparse.Namespace) -> int:
    """Score the models, and print the table."""
    from napari_saliency.study.evaluation import evaluate

    with progress_bar() as progress:
        result = evaluate(
            dict.fromkeys([*(options.model or ["fast"]), "center"]).keys(),
            options.images,
            fixations_from(options, progress),
            maps=options.maps,
            test_images=options.test_images,
            pixels_per_degree=options.pixels_per_degree,
            ceiling=options.ceiling,
            seed=options.seed,
            progress=progress,
        )
    for note in result.notes:
        print(note)
    # Metrics down and models across fit a terminal.
    print(result.table().T.rename_axis(columns=None).to_string())
    print(
        f"Means over {result.per_image['image'].nunique():,} images, with 95% bootstrap intervals."
        " Lower KL is better. IG is in bits over center."
    )
    if options.out:
        result.save(options.out)
        print(f"Wrote the tables and the ROC plot to {options.out}.")
    return 0

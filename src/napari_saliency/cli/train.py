"""``napari-saliency train``."""

import argparse
from pathlib import Path

from napari_saliency.cli.gaze_options import add_gaze_options, fixations_from
from napari_saliency.cli.options import add_viewing
from napari_saliency.cli.progress import progress_bar
from napari_saliency.cli.study_options import add_filter, filter_from
from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.files import refuse_to_replace


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    parser.add_argument("images", type=Path, help="a folder of images, or of a whole data set")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the model, .json")
    parser.add_argument(
        "--features",
        default="fast",
        metavar="NAME",
        help="fast (the default), web, deep, buzatu, buzatu-i, buzatu-rg or buzatu-by",
    )
    held_out = parser.add_mutually_exclusive_group()
    held_out.add_argument(
        "--holdout",
        type=float,
        default=0.2,
        metavar="SHARE",
        help="the share of images to score instead of train on (default: 0.2)",
    )
    held_out.add_argument(
        "--test-images", type=Path, metavar="FILE", help="the images to hold out, one name a line"
    )
    add_viewing(parser)
    parser.add_argument("--seed", type=int, default=0, help="fixes the split and the sampling")
    add_gaze_options(parser)
    add_filter(parser)


def run(options: argparse.Namespace) -> int:
    """Train, save, and print the held-out scores."""
    from napari_saliency.study.training import train

    if options.out.suffix.lower() != ".json" or options.out.is_dir():
        raise SaliencyError(f"--out must name a .json file, not {options.out}.")
    with progress_bar() as progress:
        table = fixations_from(options, progress)
        sidecars = [] if table is None else table.attrs["files"]
        inputs = [*(options.fixations or ()), *sidecars, options.test_images]
        refuse_to_replace([options.out], filter(None, inputs))
        model = train(
            options.images,
            table,
            maps=options.maps,
            features=options.features,
            holdout=options.holdout,
            test_images=options.test_images,
            keep=filter_from(options),
            viewing=options.viewing,
            pixels_per_degree=options.pixels_per_degree,
            seed=options.seed,
            progress=progress,
        )
    model.replace(name=options.out.stem).save(options.out)
    about = model.trained_on
    for note in about["notes"]:
        print(note)
    print(f"Trained on {about['images']:,} images, and wrote {options.out}.")
    if model.scores:
        scores = ", ".join(f"{metric} {mean:.3f}" for metric, mean in model.scores.items())
        print(f"On {about['held_out_images']:,} held-out images: {scores}")
    return 0

"""``napari-saliency train-scanpaths``: fit the scanpath model to a study."""

import argparse
from pathlib import Path

from napari_saliency.cli import options as shared
from napari_saliency.cli.gaze_options import add_gaze_options, fixations_from
from napari_saliency.cli.progress import progress_bar
from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.files import refuse_to_replace


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    parser.add_argument("images", type=Path, help="a folder of images, or of a whole data set")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help="the scanpath model, .json"
    )
    shared.add_model(parser)
    parser.add_argument(
        "--prior",
        metavar="NAME_OR_FILE",
        help="the scanpath model to start from (default: pages for web, else photographs)",
    )
    parser.add_argument(
        "--holdout",
        type=float,
        default=0.2,
        metavar="SHARE",
        help="the share of images to score instead of fit to (default: 0.2)",
    )
    parser.add_argument("--seed", type=int, default=0, help="fixes the split")
    shared.add_viewing(parser)
    add_gaze_options(parser)


def run(options: argparse.Namespace) -> int:
    """Fit, save, and print the held-out scores."""
    from napari_saliency.scanpaths.training import train_scanpaths

    if options.out.suffix.lower() != ".json" or options.out.is_dir():
        raise SaliencyError(f"--out must name a .json file, not {options.out}.")
    if options.maps:
        raise SaliencyError("Maps have no order of fixations. Give --fixations, without --maps.")
    inputs = [options.model, options.prior, options.images, *(options.fixations or ())]
    refuse_to_replace([options.out], filter(None, inputs))
    with progress_bar() as progress:
        model = train_scanpaths(
            options.images,
            fixations_from(options, progress),
            model=options.model,
            prior=options.prior,
            holdout=options.holdout,
            viewing=options.viewing,
            pixels_per_degree=options.pixels_per_degree,
            seed=options.seed,
            progress=progress,
        )
    model.renamed(options.out.stem).save(options.out)
    about, scores = model.trained_on, model.scores
    for note in about["notes"]:
        print(note)
    print(f"Fitted to {about['fixations']:,} fixations, and wrote {options.out}.")
    if scores:
        before = scores["prior_gain"]
        print(
            f"On {about['held_out_images']:,} held-out images it gains {scores['gain']:.2f} bits "
            f"a fixation over the static map; {about['prior']} gains {before:.2f}."
        )
    return 0

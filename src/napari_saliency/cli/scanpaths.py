"""``napari-saliency scanpaths``: images in, a table of simulated fixations out."""

import argparse
from pathlib import Path

from napari_saliency.cli import options as shared
from napari_saliency.cli.progress import progress_bar
from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.files import refuse_to_replace
from napari_saliency.core.progress import tracked


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    parser.add_argument("images", type=Path, help="an image, or a folder of images")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help="the table of fixations, .csv"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace --out if it exists")
    shared.add_model(parser)
    parser.add_argument(
        "--scanpath-model",
        metavar="NAME_OR_FILE",
        help="photographs, pages, or a file of train-scanpaths (default: pages for web)",
    )
    parser.add_argument("--count", type=int, default=15, help="paths an image (default: 15)")
    parser.add_argument("--length", type=int, default=10, help="fixations a path (default: 10)")
    parser.add_argument("--seed", type=int, default=0, help="fixes the paths")
    shared.add_viewing(parser)
    shared.add_center_prior(parser)


def run(options: argparse.Namespace) -> int:
    """Simulate people on each image, and write all their fixations into one table."""
    import pandas as pd

    from napari_saliency.gaze.layout import find_stimuli
    from napari_saliency.io.write_table import write_csv
    from napari_saliency.models.registry import load_model
    from napari_saliency.scanpaths.predict import predict_scanpaths

    if options.out.suffix.lower() != ".csv" or options.out.is_dir():
        raise SaliencyError(f"--out must name a .csv file, not {options.out}.")
    if options.out.exists() and not options.overwrite:
        # It may well be a study's own fixations.csv, which nothing could bring back.
        raise SaliencyError(f"{options.out} exists. Choose another name, or add --overwrite.")
    refuse_to_replace([options.out], filter(None, [options.model, options.scanpath_model]))
    model = load_model(options.model, center_prior=options.center_prior)
    stimuli = find_stimuli(options.images)
    with progress_bar() as progress:
        tables = [
            predict_scanpaths(
                stimulus.open(),
                model,
                count=options.count,
                length=options.length,
                seed=options.seed + number,  # One seed for all would move every image's eye alike.
                scanpath_model=options.scanpath_model,
                viewing=options.viewing,
                pixels_per_degree=options.pixels_per_degree,
            ).assign(image=stimulus.name)
            for number, stimulus in enumerate(tracked(stimuli, progress, "Simulating"))
        ]
    table = pd.concat(tables).round({"x": 1, "y": 1})
    write_csv(table, options.out)
    print(f"Wrote {len(table):,} fixations to {options.out}.")
    return 0

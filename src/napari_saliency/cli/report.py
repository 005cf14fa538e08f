"""``napari-saliency report``."""

import argparse
import sys
from pathlib import Path

from napari_saliency.cli.gaze_options import add_gaze_options, fixations_from
from napari_saliency.cli.options import add_center_prior, add_model, add_viewing
from napari_saliency.cli.progress import progress_bar


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    parser.add_argument("images", type=Path, nargs="+", metavar="IMAGE_OR_FOLDER")
    parser.add_argument(
        "--out",
        type=Path,
        default="saliency-report.html",
        metavar="FILE",
        help="the page (default: saliency-report.html), or a folder for report.html",
    )
    parser.add_argument(
        "--regions",
        type=Path,
        metavar="FILE",
        help="a CSV with name, x, y, width, height and optionally image; Shapes that napari "
        "saved as CSV; or a label image",
    )
    parser.add_argument(
        "--hotspots", type=int, default=5, metavar="N", help="how many to rank (default: 5)"
    )
    add_model(parser)
    add_center_prior(parser)
    add_viewing(parser)
    add_gaze_options(parser)


def run(options: argparse.Namespace) -> int:
    """Write the page; the status is 1 if anything was left out."""
    from napari_saliency.design.report import report
    from napari_saliency.gaze.layout import find_gaze

    tables = options.fixations or (None if options.maps else find_gaze(options.images)[0])

    def read_table(readable: list[Path]) -> object:
        # Placing fixations needs the images' sizes, which a damaged file does not have.
        chosen = {"fixations": tables, "images": readable}
        return fixations_from(argparse.Namespace(**vars(options) | chosen), progress)

    with progress_bar() as progress:
        result = report(
            options.images,
            options.out,
            model=options.model,
            regions=options.regions,
            fixations=read_table if tables else fixations_from(options, progress),
            maps=options.maps,
            hotspots=options.hotspots,
            center_prior=options.center_prior,
            pixels_per_degree=options.pixels_per_degree,
            progress=progress,
        )
    for path, reason in result.failures.items():
        print(f"Left out {path.name}: {reason}", file=sys.stderr)
    print(f"Wrote {result.path}. Images in it: {len(result.images):,}.")
    return 1 if result.failures else 0

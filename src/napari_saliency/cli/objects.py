"""``napari-saliency objects``: images and a taught model in, one table of objects out."""

import argparse
import sys
from pathlib import Path

from napari_saliency.cli import options as shared
from napari_saliency.cli.progress import progress_bar


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.epilog = "It prints each image's count. The exit status is 1 if any image failed."
    parser.add_argument(
        "images", nargs="+", type=Path, metavar="IMAGE_OR_FOLDER", help="the images to search"
    )
    parser.add_argument(
        "--model", required=True, metavar="FILE", help="a model that the Teach widget saved"
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("objects.csv"),
        metavar="CSV",
        help="the table, with a row for each object (default: objects.csv)",
    )
    parser.add_argument(
        "--threshold",
        type=float,
        default=0.5,
        metavar="SCORE",
        help="the score from 0 to 1 that an object must pass (default: 0.5)",
    )
    parser.add_argument(
        "--channels",
        nargs="+",
        default=(),
        metavar="PART",
        help="where each channel is a file, the parts of the names that tell them apart, in the "
        "order of the lessons; 'dna ph3' joins A1_dna.tif and A1_ph3.tif",
    )
    shared.add_channel_axis(parser)
    shared.add_viewing(parser)


def run(options: argparse.Namespace) -> int:
    """Write the table, and list the counts and the images that failed."""
    from napari_saliency.batch.objects import find_objects_in_files

    with progress_bar() as progress:
        found = find_objects_in_files(
            options.images,
            options.model,
            options.out,
            threshold=options.threshold,
            channels=options.channels,
            channel_axis=options.channel_axis,
            viewing=options.viewing,
            pixels_per_degree=options.pixels_per_degree,
            progress=progress,
        )
    for image, count in found.counts.items():
        print(f"{count:7d}  {image}")
    for image, cause in found.failed.items():
        print(f"Failed: {image}: {cause}", file=sys.stderr)
    print(f"{len(found.table):7d}  in all; the table is {options.out}")
    return 1 if found.failed else 0

"""``napari-saliency predict``: images in, maps out."""

import argparse
import sys
from pathlib import Path

from napari_saliency.cli import options as shared
from napari_saliency.cli.progress import progress_bar


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.epilog = "Run it again to resume. The exit status is 1 if any image failed."
    parser.add_argument(
        "images",
        nargs="+",
        type=Path,
        metavar="IMAGE_OR_FOLDER",
        help="image files, .npy files, zarr stores, or folders of images",
    )
    shared.add_model(parser)
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("saliency"),
        metavar="DIR",
        help="folder for the maps (default: saliency)",
    )
    parser.add_argument(
        "--format",
        choices=["png", "tiff", "npy", "zarr"],
        default="png",
        help="png (the default) is grey in proportion to the map; "
        "tiff, npy and zarr (multiscale OME-Zarr) have the float32 values",
    )
    shared.add_viewing(parser)
    shared.add_center_prior(parser)
    shared.add_channel_axis(parser)
    shared.add_backdrop(parser)
    parser.add_argument(
        "--scene", type=int, metavar="N", help="which image, from 0, of files that hold several"
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--workers", type=int, metavar="N", help="processes (default: one a core)")
    where.add_argument("--scheduler", metavar="ADDRESS", help="run on this dask scheduler")


def run(options: argparse.Namespace) -> int:
    """Write the maps, and list the images that failed."""
    from napari_saliency.batch.predict import predict_files

    with progress_bar() as progress:
        result = predict_files(
            options.images,
            options.out,
            options.model,
            format=options.format,
            center_prior=options.center_prior,
            pixels_per_degree=options.pixels_per_degree,
            viewing=options.viewing,
            channel_axis=options.channel_axis,
            backdrop=options.backdrop,
            scene=options.scene,
            workers=options.workers,
            scheduler=options.scheduler,
            progress=progress,
        )
    for image, cause in sorted(result.failed.items()):
        print(f"Failed: {image}: {cause}", file=sys.stderr)
    if result.untried:
        left = len(result.untried)
        print(f"The disk is full. Make room and run again for the other {left}.", file=sys.stderr)
    print(
        f"{len(result.written)} written, {len(result.skipped)} already done, "
        f"{len(result.failed)} failed; the maps are in {options.out}"
    )
    return 1 if result.failed else 0

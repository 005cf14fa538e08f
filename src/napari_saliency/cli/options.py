"""Options that several commands share."""

import argparse


def add_model(parser: argparse.ArgumentParser) -> None:
    """Add ``--model``."""
    from napari_saliency.models.registry import list_models

    parser.add_argument(
        "--model",
        default="fast",
        metavar="NAME_OR_FILE",
        help=f"{', '.join(list_models())}, or a model file (default: fast)",
    )


def add_viewing(parser: argparse.ArgumentParser) -> None:
    """Add ``--viewing`` and ``--pixels-per-degree``."""
    parser.add_argument(
        "--viewing",
        metavar="HOW",
        help="photograph, desktop, phone, or a screen's diagonal and distance such as 24in@60cm "
        "(default: a photograph, or a desktop for a page that is far taller than any screen)",
    )
    parser.add_argument(
        "--pixels-per-degree",
        type=float,
        metavar="N",
        help="pixels per degree of visual angle (overrides --viewing)",
    )


def add_backdrop(parser: argparse.ArgumentParser) -> None:
    """Add ``--backdrop``."""
    parser.add_argument(
        "--backdrop",
        metavar="COLOUR",
        help="the CSS colour under transparent pixels (default: white, or black under light art)",
    )


def add_channel_axis(parser: argparse.ArgumentParser) -> None:
    """Add ``--channel-axis``."""

    def channel_axis(text: str) -> int | str | None:
        return {"auto": "auto", "none": None}[text] if text in ("auto", "none") else int(text)

    parser.add_argument(
        "--channel-axis",
        type=channel_axis,
        default="auto",
        metavar="N|none",
        help="the channels' axis in .npy files and plain zarr arrays; none for grey frames",
    )


def add_center_prior(parser: argparse.ArgumentParser) -> None:
    """Add ``--no-center-prior``, which clears ``options.center_prior``."""
    parser.add_argument(
        "--no-center-prior",
        dest="center_prior",
        action="store_false",
        help="judge by content alone, favouring no position",
    )

"""Options that several commands share."""

import argparse


def add_model(parser: argparse.ArgumentParser) -> None:
    """Add ``--model``."""
    parser.add_argument(
        "--model",
        default="fast",
        metavar="NAME_OR_FILE",
        help="fast (the default), deep, buzatu, cliques, itti, torralba, center, or a model file",
    )


def add_pixels_per_degree(parser: argparse.ArgumentParser) -> None:
    """Add ``--pixels-per-degree``."""
    parser.add_argument(
        "--pixels-per-degree",
        type=float,
        metavar="N",
        help="pixels per degree of visual angle (default: the long side spans 29 degrees)",
    )


def add_center_prior(parser: argparse.ArgumentParser) -> None:
    """Add ``--no-center-prior``, which clears ``options.center_prior``."""
    parser.add_argument(
        "--no-center-prior",
        dest="center_prior",
        action="store_false",
        help="judge by content alone, favouring no position",
    )

"""The entry point. Each command is a module with ``configure(parser)`` and ``run(options)``."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from napari_saliency.core.errors import SaliencyError

COMMANDS = {
    "demo": "open napari with a photograph under its saliency map",
    "predict": "write the saliency maps of images or folders",
    "popout": "rank the defects, rare cells or odd items of images or folders",
    "objects": "count and measure what a taught model finds, into one CSV",
    "train": "train a model on images and fixations",
    "evaluate": "score models against fixations",
    "study": "run a saved study again",
    "report": "write an HTML page of overlays, hotspots and regions",
    "scanpaths": "simulate people's paths over images, as a table of fixations",
    "train-scanpaths": "fit the scanpath model to a study",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    options = _parser(arguments[:1]).parse_args(arguments)
    try:
        return options.run(options)
    except (SaliencyError, OSError) as error:
        print(f"napari-saliency: error: {error}", file=sys.stderr)
    except MemoryError:
        print("napari-saliency: error: There is not enough memory.", file=sys.stderr)
    except KeyboardInterrupt:
        print("napari-saliency: interrupted", file=sys.stderr)
        return 130
    return 1


def _parser(wanted: Sequence[str]) -> argparse.ArgumentParser:
    """Build the parser, importing only the commands that are ``wanted``."""
    parser = argparse.ArgumentParser(
        prog="napari-saliency",
        description="Where people look in an image, and what pops out of it.",
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
        )
        if name in wanted:
            module = import_module(f"napari_saliency.cli.{name.replace('-', '_')}")
            module.configure(command)
            command.set_defaults(run=module.run)
    return parser

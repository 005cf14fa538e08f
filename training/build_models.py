"""Rebuild the SVMs that ship, from MIT1003's 900 training images."""

import argparse
from pathlib import Path

import napari_saliency as ns
from napari_saliency.cli.progress import progress_bar
from napari_saliency.models.features.extractor import WEIGHTS

SHIPPED = ("buzatu", "fast", "deep")
PIXELS_PER_DEGREE = 35
CREDIT = "MIT1003: Judd, Ehinger, Durand and Torralba, ICCV 2009"


def train_on_mit1003(folder: Path, features: str) -> ns.SvmModel:
    """Train on all but the test images, and score on those."""
    with progress_bar() as progress:
        return ns.train(
            folder,
            features=features,
            test_images=folder / "test_images.txt",
            pixels_per_degree=PIXELS_PER_DEGREE,
            progress=progress,
        )


def main() -> None:
    """Write the named models into the package."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mit1003", type=Path, help="with fixations.csv and test_images.txt")
    parser.add_argument("models", nargs="*", default=SHIPPED, help=f"any of {', '.join(SHIPPED)}")
    options = parser.parse_args()
    for name in options.models:
        model = train_on_mit1003(options.mit1003, name)
        model = model.replace(name=name, trained_on=model.trained_on | {"data": CREDIT})
        model.save(WEIGHTS / f"{name}.json")
        print(name, model.file.calibration)


if __name__ == "__main__":
    main()

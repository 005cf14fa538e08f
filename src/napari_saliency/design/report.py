"""Reports on one image or a folder."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.files import PathLike
from napari_saliency.core.names import distinct, listing
from napari_saliency.core.progress import Progress, heartbeat, silent, tracked
from napari_saliency.core.types import Array
from napari_saliency.design.checks import check_frame
from napari_saliency.design.hotspots import HOTSPOT_COUNT
from napari_saliency.design.report_page import Page, Section
from napari_saliency.gaze.dataset import load_dataset
from napari_saliency.gaze.layout import find_gaze, find_layout
from napari_saliency.io.kinds import IMAGE_SUFFIXES, is_zarr, list_images
from napari_saliency.io.open import open_picture
from napari_saliency.models.registry import ModelLike, load_model
from napari_saliency.regions.files import read_regions
from napari_saliency.regions.measure import Regions
from napari_saliency.study.evaluation import evaluate
from napari_saliency.study.metrics import METRICS
from napari_saliency.study.results import OBSERVERS, Evaluation
from napari_saliency.vision.geometry import Viewing, ViewingLike

Fixations: TypeAlias = PathLike | pd.DataFrame | Callable[[list[Path]], pd.DataFrame | None]


@dataclass(frozen=True)
class Report:
    """What :func:`report` wrote."""

    path: Path
    images: list[Path]
    failures: dict[Path, str]
    """What was left out, with the reason. The page lists these too."""
    evaluation: Evaluation | None


def report(
    images: PathLike | Iterable[PathLike],
    out: PathLike = "saliency-report.html",
    *,
    model: ModelLike = "fast",
    regions: Regions | PathLike | None = None,
    fixations: Fixations | None = None,
    maps: PathLike | None = None,
    hotspots: int = HOTSPOT_COUNT,
    center_prior: bool = True,
    viewing: ViewingLike = None,
    pixels_per_degree: float | None = None,
    progress: Progress = silent,
) -> Report:
    """Write one self-contained HTML page of overlays, hotspots, regions and scores.

    Parameters
    ----------
    images
        An image file or a folder, or several. A file that cannot be read is listed on
        the page and in the result, and the others go on.
    out
        The page. A name that does not end in ``.html`` is a folder for ``report.html``.
    model, center_prior, viewing, pixels_per_degree
        As for ``saliency_map``.
    regions
        As for ``measure_regions``, or a file: a CSV with ``name, x, y, width, height``
        and optionally ``image``, Shapes that napari saved as CSV, or a label image.
        Of two images, the page also gives the differences by region.
    fixations, maps
        As for ``evaluate``, to score the model beside the centre baseline and the
        observers. A folder's own ``fixations.csv`` is found without being named.
        ``fixations`` may also be a function that reads them, given the readable images.
    hotspots
        How many to rank in each image.
    """
    path = Path(out) if Path(out).suffix.lower() in (".html", ".htm") else Path(out, "report.html")
    if path.parent.is_file():
        raise SaliencyError(f"{path.parent} is a file. Name a page ending in .html, or a folder.")
    given = [Path(p) for p in ([images] if isinstance(images, str | os.PathLike) else images)]
    files = list(dict.fromkeys(file for path in given for file in _designs(path)))
    if fixations is None and maps is None:
        fixations, maps = find_gaze(given)
    notes: list[str] = []
    if isinstance(regions, str | os.PathLike):
        by_image = read_regions(regions, [file.name for file in files], progress, notes)
        # A label image may lie in the folder, and is no design.
        chosen = {f: r for f, r in zip(files, by_image, strict=True) if not f.samefile(regions)}
    else:
        chosen = dict.fromkeys(files, regions)
    loaded = load_model(model, center_prior=center_prior)
    loaded.load(progress)
    viewing = loaded.viewing(Viewing.of(viewing, pixels_per_degree))
    page = Page(
        ", ".join(p.resolve().name for p in given[:3]),
        loaded,
        center_prior,
        viewing.pixels_per_degree,
    )
    scoring = fixations is not None or maps is not None
    saliency: dict[Path, Array] = {}
    for number, file in enumerate(tracked(chosen, progress, "Checking")):
        on_file = heartbeat(progress, number, len(chosen), "Checking")
        try:
            frame = open_picture(file, viewing=viewing)
            check = check_frame(file.name, frame, loaded, hotspots, on_file)
            page.sections.append(Section.of(check.with_regions(chosen[file], on_file)))
            if scoring:
                saliency[file] = check.saliency
        except SaliencyError as error:
            page.failures[file] = str(error)
    if not page.sections:
        raise SaliencyError(next(iter(page.failures.values()), "There are no images to report on."))
    if scoring:
        try:
            _add_scores(page, saliency, fixations, maps, progress)
        except (SaliencyError, OSError) as error:
            page.failures[Path("Scores")] = str(error)
    page.notes = [*notes, *_empty_regions(page.sections)]
    for note in page.notes:
        logging.getLogger(__name__).warning(note)
    page.write(path)
    return Report(
        path, [file for file in chosen if file not in page.failures], page.failures, page.evaluation
    )


def _designs(path: Path) -> list[Path]:
    """Return a folder's own pictures, as ``predict`` takes them, or else those of its data set."""
    inside = list_images(path, unreadable=True) if path.is_dir() and not is_zarr(path) else []
    if any(file.suffix.lower() in IMAGE_SUFFIXES for file in inside) and not any(find_gaze(path)):
        return inside
    return [*find_layout(path).images, *inside]


def _empty_regions(sections: Iterable[Section]) -> Iterator[str]:
    for section in sections:
        table = section.regions
        if table is not None and len(empty := table["region"][table["area_share"] == 0]):
            width, height = section.size
            yield f"No part of {section.name} ({width} × {height} pixels) is in {listing(empty)}."


def _add_scores(
    page: Page,
    saliency: Mapping[Path, Array],
    fixations: Fixations | None,
    maps: PathLike | None,
    progress: Progress,
) -> None:
    files = dict(zip(distinct(file.name for file in saliency), saliency, strict=True))
    label = distinct([OBSERVERS, page.model.name])[1]
    table = fixations(list(saliency)) if callable(fixations) else fixations
    dataset = load_dataset(files, table, maps, progress=progress)
    page.evaluation = evaluate(
        {label: lambda stimulus: saliency[files[stimulus.name]], "center": "center"},
        dataset,
        pixels_per_degree=page.pixels_per_degree,
        ceiling=True,
        progress=progress,
    )
    if len(dataset) > 1:
        sections = dict(zip(files, page.sections, strict=True))
        for name, rows in page.evaluation.per_image.groupby("image"):
            scores = rows.set_index("model")[list(METRICS)].dropna(how="all")
            sections[name].scores = scores.map(
                lambda value: "" if pd.isna(value) else f"{value:z.3f}"
            )

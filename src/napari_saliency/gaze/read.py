"""Reading fixations from plain tables and from eye trackers' exports."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.files import PathLike
from napari_saliency.core.names import listing
from napari_saliency.core.progress import Progress, silent
from napari_saliency.core.types import Array
from napari_saliency.gaze.events import Tally, read_events
from napari_saliency.gaze.headings import MILLISECONDS, Header
from napari_saliency.gaze.layout import Images, find_stimuli
from napari_saliency.gaze.names import match_names
from napari_saliency.gaze.pairing import image_sizes, note_off_image, pair_rows
from napari_saliency.gaze.plausible import refuse_mostly_off, refuse_percent
from napari_saliency.gaze.screen import (
    ORIGINS,
    UNITS,
    Geometry,
    Placement,
    UnplacedError,
    check_numbers,
    check_placement,
    to_image_pixels,
)
from napari_saliency.gaze.sheets import open_sheet
from napari_saliency.gaze.stimulus import Stimulus
from napari_saliency.gaze.vendors import FORMATS, PLAIN, ROLES

COLUMNS = ["image", "subject", "x", "y", "duration_ms"]
SUFFIXES = (".asc", ".csv", ".tsv", ".txt", ".xls", ".xlsx")


def read_fixations(
    path: PathLike | Iterable[PathLike],
    images: Images | None = None,
    *,
    image: str | None = None,
    columns: Mapping[str, str] | None = None,
    image_size: Sequence[float] | None = None,
    screen: Sequence[float] | None = None,
    placement: Placement | None = None,
    units: str | None = None,
    origin: str | None = None,
    eye: str | None = None,
    duration_unit: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    log: bool = True,
    progress: Progress = silent,
) -> pd.DataFrame:
    """Read a CSV, TSV or xlsx table, or an export of EyeLink, Tobii, SMI, Gazepoint or Pupil.

    Options are needed only for what the file does not say; an error asks for them.

    Parameters
    ----------
    path
        A file, several files of one kind, or a folder of them.
    images
        The images that were shown: a folder, one file, or arrays by name. Their sizes
        place the positions. Rows that name other images are dropped.
    image
        Which image it was, if the file names none or only one. Of several, the one to read.
    columns
        Headings by role, such as ``{"x": "GazeX", "y": "GazeY"}``. The roles are image,
        subject, x, y, duration, start, end, trial, eye, event, valid and index.
    image_size
        Width and height of every image, instead of ``images``.
    screen
        Width and height of the screen, where positions count from its corner.
    placement
        Where on the screen the image was: ``"center"`` (at its own size), ``"fit"``,
        ``"stretch"``, ``"corner"``, or ``(left, top, width, height)``.
    units : {"pixels", "normalized", "percent"}
        Normalised positions run from 0 to 1. Given any, unlikely positions are not refused.
    origin : {"top-left", "bottom-left", "center-up", "center-down"}
        Where positions count from. From the centre, y points up (as in PsychoPy) or down.
    eye : {"left", "right"}
        The eye to keep of two. By default, the one that was tracked for longer.
    duration_unit : {"s", "ms", "us", "ns"}
        The unit of the file's durations.
    decimal : {".", ","}
        The decimal mark, where numbers such as ``1,234`` leave it open.
    sheet
        The sheet of a workbook in which several hold fixations.
    log
        Whether to log the notes as warnings.
    progress
        See :mod:`napari_saliency.core.progress`.

    Returns
    -------
    pandas.DataFrame
        A row for each fixation, in the file's order: ``image`` ('' if not known), ``subject``
        (or else the file's name), ``x`` and ``y`` (pixels from the image's top left) and
        ``duration_ms``. Its ``attrs`` hold the ``format``, the rows ``dropped`` by reason, how
        many kept rows are ``off_image``, and all of this as sentences in ``notes``.

    Notes
    -----
    Without any image size, positions on a screen stay in its pixels. ``attrs["screen"]``
    then marks them, so that they are not scored against an image of another size.
    """
    named = _check_columns(columns or {})
    _check_choice("units", units, UNITS)
    _check_choice("origin", origin, ORIGINS)
    _check_choice("eye", eye, ("left", "right"))
    _check_choice("duration_unit", duration_unit, MILLISECONDS)
    _check_choice("decimal", decimal, (".", ","))
    screen, image_size = (
        None if size is None else check_numbers(size, 2, "A size is a width and a height")
        for size in (screen, image_size)
    )
    placement = None if placement is None else check_placement(placement)
    # Where a file has both fractions and pixels, fractions serve only with a size.
    sized = images is not None or image_size is not None
    formats = FORMATS if sized else sorted(FORMATS, key=lambda f: (f is PLAIN, f.normalized))

    tally, parts, headers = Tally(), [], []
    for subject, file in _list_files(path).items():
        try:
            table = open_sheet(file, named, sheet, formats, progress)
            options = {"eye": eye, "duration_unit": duration_unit, "decimal": decimal}
            parts.append(read_events(table, subject, tally, **options, progress=progress))
        except (SaliencyError, OSError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise SaliencyError(f"Cannot read {file}: {cause}") from error
        headers.append(table.header)
    header = _check_alike(headers)
    rows = pd.concat(parts, ignore_index=True)
    if rows.empty:
        raise SaliencyError(" ".join([f"There are no fixations in {file}.", *tally.notes()]))
    if image is not None:
        rows = _choose_image(rows, os.fspath(image), tally)

    progress(0, 0, "Placing fixations")
    if images is None:
        sizes = _pair(rows, "image_width", "image_height", image_size)
    else:
        rows, sizes = image_sizes(rows, find_stimuli(images), tally)
    known = Geometry(
        sizes,
        _pair(rows, "screen_width", "screen_height", screen),
        _pair(rows, "width", "height"),
        _pair(rows, "left", "top"),
        _pair(rows, "center_x", "center_y"),
    )
    given = _pair(rows, "x", "y") / (100 if units == "percent" else 1)
    normalized = units != "pixels" if units else _is_normalized(rows, header)
    from_screen = header.format.on_screen or screen is not None or placement is not None
    assumed_pixels = not (units or normalized or header.format.on_screen)
    if assumed_pixels and header.unit("x") != "px":
        refuse_percent(given, np.fmax(known.image, known.screen))
    positions, on_screen = to_image_pixels(
        given,
        known,
        on_screen=from_screen,
        normalized=normalized,
        origin=origin or header.format.origin,
        placement=placement,
    )
    result = rows.assign(x=positions[:, 0], y=positions[:, 1])[COLUMNS].reset_index(drop=True)
    result = result.astype({"image": str, "subject": str})
    result.attrs = {"format": header.format.name, "dropped": dict(tally.dropped)}
    result.attrs["notes"] = tally.notes()
    if on_screen:
        alike = (known.screen == known.screen[0]).all()
        result.attrs["screen"] = tuple(known.screen[0].tolist()) if alike else None
    elif not np.isnan(sizes).any():
        if assumed_pixels and not from_screen:
            refuse_mostly_off(positions, sizes)
        note_off_image(result, sizes)
    if log:
        for note in result.attrs["notes"]:
            logging.getLogger(__name__).warning(note)
    return result


def read_paired(
    fixations: PathLike | Iterable[PathLike] | pd.DataFrame,
    stimuli: Sequence[Stimulus],
    progress: Progress = silent,
) -> tuple[pd.DataFrame, dict[int, Array]]:
    """Return :func:`~napari_saliency.gaze.pairing.pair_rows` of a table or its files."""
    if not isinstance(fixations, pd.DataFrame):
        fixations = read_fixations(fixations, stimuli, log=False, progress=progress)
    progress(0, 0, "Pairing fixations with images")
    return pair_rows(fixations, stimuli)


def _check_choice(option: str, value: str | None, choices: Iterable[str]) -> None:
    if value is not None and value not in choices:
        raise SaliencyError(f"{option} must be one of {listing(choices)}, not {value!r}.")


def _check_columns(columns: Mapping[str, str]) -> dict[str, str]:
    named = {}
    for role, heading in columns.items():
        if (known := role.removesuffix("_ms")) not in ROLES:
            raise SaliencyError(
                f"A column cannot have the role {role!r}. The roles are {', '.join(ROLES)}."
            )
        named[known] = str(heading)
    return named


def _list_files(path: PathLike | Iterable[PathLike]) -> dict[str, Path]:
    """Return the files, by the name of the observer should they give none."""
    files = []
    for item in map(Path, [path] if isinstance(path, str | os.PathLike) else path):
        inside = sorted(item.glob("[!.~]*")) if item.is_dir() else None
        files += [item] if inside is None else [f for f in inside if f.suffix.lower() in SUFFIXES]
    files = list({file.resolve(): file for file in files}.values())
    if not files:
        raise SaliencyError(f"There are no tables in {path}.")
    stems = {file.stem: file for file in files}
    # Gazepoint writes each observer's samples and fixations side by side.
    files = [f for f in files if _gazepoint_fixations(f.stem) not in stems]
    distinct = len({file.stem for file in files}) == len(files)
    return {file.stem if distinct else str(file): file for file in files}


def _gazepoint_fixations(stem: str) -> str | None:
    return stem.removesuffix("all_gaze") + "fixations" if stem.endswith("_all_gaze") else None


def _check_alike(headers: list[Header]) -> Header:
    kinds = {f"{h.format.name}, {h.heading('x').lower()}" for h in headers}
    if len({(h.format.name, h.format.on_screen, _states_fractions(h)) for h in headers}) > 1:
        raise SaliencyError(f"The files differ in kind: {listing(sorted(kinds))}. Read each apart.")
    return headers[0]


def _choose_image(rows: pd.DataFrame, image: str, tally: Tally) -> pd.DataFrame:
    names = rows["image"].unique()
    if len(names) == 1:
        return rows.assign(image=image)
    if not (chosen := match_names(names, [image])):
        raise SaliencyError(f"The fixations name {listing(names)}, but not {image!r}.")
    return tally.drop(rows, ~rows["image"].isin(chosen), "of other images")


def _pair(rows: pd.DataFrame, x: str, y: str, given: Sequence[float] | None = None) -> Array:
    """Return two columns as (N, 2), or what was ``given`` instead, or NaN."""
    if given is None and x in rows and y in rows:
        pair = rows[[x, y]].to_numpy(float)
        return np.where(pair > 0, pair, np.nan) if x.endswith("width") else pair
    return np.broadcast_to(np.array(given or np.nan), (len(rows), 2))


def _states_fractions(header: Header) -> bool:
    return header.format.normalized or header.unit("x") in ("normalized", "mcsnorm")


def _is_normalized(rows: pd.DataFrame, header: Header) -> bool:
    if _states_fractions(header):
        return True
    positions = np.abs(_pair(rows, "x", "y"))
    if (positions < 1.5).all(axis=1).mean() >= 0.75 and (positions % 1).any():
        raise UnplacedError(
            "Positions lie between 0 and 1, as fractions do. Give the units: normalized or pixels."
        )
    return False

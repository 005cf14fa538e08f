"""Score the clique model on search displays, and fill the tables of docs/stentiford.md."""

import argparse
import csv
import io
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from benchmarks.harness import DEFAULT_DATA, DOCS, markdown_table, write_section
from napari_saliency import find_cliques, read_image, render_overlay, saliency_map, search_display
from napari_saliency.core.files import atomic_write
from napari_saliency.stimuli import DISPLAYS

MARGIN = 3
"""Pixels from the target's ink within which a maximum counts as on it."""
PANEL = 216
BACKGROUNDS = [(255, 255, 255), (0, 0, 0), (128, 128, 128), (225, 220, 170)]


def on_target(saliency, target) -> bool:
    """Say whether a map's maximum is on the target."""
    return bool(ndimage.binary_dilation(target, iterations=MARGIN).flat[saliency.argmax()])


def picture(name: str) -> Image.Image:
    """Draw a display under the composite of its cliques, beside its map."""
    display = search_display(name, set_size=16, size=3 * PANEL, seed=1)
    result = find_cliques(display.image)
    composite = Image.fromarray(display.image // 2)
    pen = ImageDraw.Draw(composite)
    mode, colour = ("colour", "white") if name.startswith("colour") else ("orientation", "cyan")
    for segment in result.composite(mode=mode)[0]:
        pen.line(segment[:, ::-1].ravel().tolist(), colour, width=3)
    overlay = Image.fromarray(render_overlay(display.image, result.saliency, (0, 1)))
    return Image.fromarray(np.hstack([composite.reduce(3), overlay.reduce(3)])).quantize(64)


def effects_table(seeds: int) -> str:
    """Score each of the paper's displays."""
    rows = []
    for name, design in DISPLAYS.items():
        if not design.in_paper:
            continue
        displays = [search_display(name, seed=seed) for seed in range(seeds)]
        maps = [saliency_map(display.image, "cliques") for display in displays]
        pairs = list(zip(maps, displays, strict=True))
        hits = sum(on_target(saliency, display.target) for saliency, display in pairs)
        peaks = (
            [saliency[display.target].max() for saliency, display in pairs],
            [saliency[display.distractors].max() for saliency, display in pairs],
        )
        rows.append(
            [
                design.title,
                "pops out" if design.pops_out else "does not",
                f"{hits} of {seeds}",
                *(f"{np.mean(peak):.2f} ({min(peak):.2f}–{max(peak):.2f})" for peak in peaks),
                f"![{design.title}](images/cliques/{name}.png)",
            ]
        )
    header = ["Display", "For people", "Maximum on target", "Target's peak", "Distractors' peak"]
    return markdown_table([*header, "Cliques and map"], rows)


def singletons_table(seeds: int) -> str:
    """Score arrays of random shapes, sizes and backgrounds; every other one is a JPEG."""
    rows = []
    for name, design in DISPLAYS.items():
        if design.in_paper:
            continue
        hits = defaultdict(int)
        for seed in range(seeds):
            random = np.random.default_rng([seed, len(rows)])
            display = search_display(
                name,
                set_size=random.integers(5, 9) ** 2,
                size=random.integers(512, 1025),
                jitter=random.uniform(0, 1),
                variety=random.uniform(0, 0.4),
                background=BACKGROUNDS[random.integers(len(BACKGROUNDS))],
                seed=seed,
            )
            file = io.BytesIO()
            Image.fromarray(display.image).save(file, "JPEG" if seed % 2 else "BMP", quality=50)
            image = np.asarray(Image.open(file))
            # A blurred map peaks inside an outline, so the whole of its box counts here.
            box = np.zeros_like(display.target)
            box[ndimage.find_objects(display.target.astype(int))[0]] = True
            for model in ("cliques", "itti"):
                hits[model] += on_target(saliency_map(image, model), box)
        rows.append([design.title, *(f"{count} of {seeds}" for count in hits.values())])
    return markdown_table(["Display", "`cliques`", "`itti`"], rows)


def third_party_table(folder: Path) -> str:
    """Score the pictures that others made."""
    with (folder / "targets.csv").open() as file:
        boxes = {row["file"]: row for row in csv.DictReader(file)}
    rows = []
    for path in sorted(path for path in folder.iterdir() if path.suffix != ".csv"):
        result = find_cliques(read_image(path))
        y, x = np.unravel_index(result.saliency.argmax(), result.saliency.shape)
        kind, verdict = "array", "no box"
        if box := boxes.get(path.name):
            inside = int(box["x0"]) <= x <= int(box["x1"]) and int(box["y0"]) <= y <= int(box["y1"])
            kind, verdict = box["kind"], "yes" if inside else "no"
        peak = f"{result.saliency.max():.2f}"
        rows.append([f"`{path.stem}`", kind, verdict, peak, str(len(result.targets))])
    return markdown_table(["Image", "Kind", "Maximum in box", "Peak", "Targets marked"], rows)


def main() -> None:
    """Print the tables, and with ``--write`` put them and their pictures in the docs."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.popout", description=__doc__)
    parser.add_argument("--seeds", type=int, default=30, help="displays of each kind")
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA, help="folder of the data sets")
    parser.add_argument("--write", action="store_true", help="update docs/stentiford.md")
    options = parser.parse_args()
    tables = {
        "effects": effects_table(options.seeds),
        "singletons": singletons_table(options.seeds),
    }
    if (options.data / "popout").is_dir():
        tables["third-party"] = third_party_table(options.data / "popout")
    print(*tables.values(), sep="\n\n")
    if options.write:
        for section, table in tables.items():
            write_section("stentiford.md", section, table)
        for name in (name for name, design in DISPLAYS.items() if design.in_paper):
            with atomic_write(DOCS / "images" / "cliques" / f"{name}.png") as file:
                picture(name).save(file, "PNG", optimize=True)


if __name__ == "__main__":
    main()

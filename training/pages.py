"""Generated pictures that look like web pages: text, rules, buttons and photographs."""

import string
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

PAGE_SIZE = (1280, 800)
_SMALLEST_PANEL = 70  # Pixels.
_FACES = ("DejaVuSans", "DejaVuSans-Bold", "DejaVuSerif", "STIXGeneral", "STIXGeneralBol", "cmss10")

Box = tuple[int, int, int, int]
Colour = tuple[int, ...]


@cache
def font(face: str, size: int) -> ImageFont.FreeTypeFont:
    """Return one of the fonts that come with matplotlib."""
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", f"{face}.ttf"), size)


def random_font(random: np.random.Generator, size: int) -> ImageFont.FreeTypeFont:
    """Return a font of any face."""
    return font(str(random.choice(_FACES)), size)


def draw_page(photographs: Sequence[Image.Image], random: np.random.Generator) -> Image.Image:
    """Return a page of nested panels, each of which holds text, a button or a photograph."""
    paper = _paper(random)
    page = Image.new("RGB", PAGE_SIZE, paper)
    margin = int(random.integers(0, 200))
    panels = [((margin, 0, PAGE_SIZE[0] - margin, PAGE_SIZE[1]), paper)]
    while panels:
        box, paper = panels.pop()
        if random.random() < 0.2:
            paper = _paper(random)
            outline = _ink(paper, random) if random.random() < 0.3 else None
            ImageDraw.Draw(page).rectangle(box, paper, outline)
        if halves := _split(box, random):
            panels += [(half, paper) for half in halves]
        elif (choice := random.random()) < 0.25:
            size = box[2] - box[0], box[3] - box[1]
            page.paste(ImageOps.fit(photographs[random.integers(len(photographs))], size), box)
        elif choice < 0.9:
            _write(page, box, paper, random, button=choice < 0.4)
    return page


def _split(box: Box, random: np.random.Generator) -> list[Box]:
    """Cut a panel in two, more often if it is large, or return nothing."""
    left, top, right, bottom = box
    width, height = right - left, bottom - top
    if width * height < random.lognormal(10.8, 0.9):
        return []
    share, gap = random.uniform(0.15, 0.85), int(random.integers(2, 14))
    if width * random.random() > 1.5 * height * random.random():
        cut = left + int(share * width)
        halves = [(left, top, cut - gap, bottom), (cut + gap, top, right, bottom)]
    else:
        cut = top + int(share * height)
        halves = [(left, top, right, cut - gap), (left, cut + gap, right, bottom)]
    fits = all(r - x >= _SMALLEST_PANEL and b - y >= _SMALLEST_PANEL / 3 for x, y, r, b in halves)
    return halves if fits else _split(box, random) if min(width, height) > 250 else []


def _write(
    page: Image.Image, box: Box, paper: Colour, random: np.random.Generator, button: bool
) -> None:
    """Fill a panel with a heading and lines of random words, or with one word on a button."""
    panel = page.crop(box)
    pen, top = ImageDraw.Draw(panel), int(random.integers(0, 12))
    size, small = int(random.lognormal(3.1, 0.4)), int(random.integers(10, 17))
    if button:
        paper = tuple(random.integers(0, 256, 3).tolist())
        pen.rounded_rectangle((0, top, size * random.uniform(4, 9), top + 1.6 * size), 5, paper)
    ink, face = _ink(paper, random), str(random.choice(_FACES))
    while top + size < panel.height:
        count = 1 if button else int(panel.width / size / 3 * random.uniform(0.4, 1)) + 1
        letters = list(string.ascii_lowercase + "aeiost")
        words = ("".join(random.choice(letters, random.integers(2, 9))) for _ in range(count))
        pen.text((8, top + size // 5), " ".join(words).capitalize(), ink, font(face, size))
        top, size = top + int(size * random.choice([1.4, 1.4, 1.4, 2.5])), small
        if button or random.random() < 0.1:
            break
    page.paste(panel, box)


def _paper(random: np.random.Generator) -> Colour:
    """Return white, a pale tint, a dark shade or any colour."""
    low, high = ((255, 256), (225, 256), (0, 60), (0, 256))[random.choice([0, 0, 1, 1, 2, 3])]
    return tuple(random.integers(low, high, 3).tolist())


def _ink(paper: Colour, random: np.random.Generator) -> Colour:
    """Return a colour that can be read on ``paper``."""
    shade = random.integers(0, random.choice([60, 170]), 3)
    return tuple((shade if np.mean(paper) > 128 else 255 - shade // 2).tolist())

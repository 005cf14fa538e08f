"""Generated search displays and odd-item composites, whose targets are known by construction.

They share no code with ``napari_saliency.stimuli``, and none of its letters or digits, so
that its displays can test what was learned here.
"""

import colorsys
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from training.pages import random_font

SINGLETONS = ("colour", "orientation", "size", "shape")
_SPRITE = 96  # Pixels across a drawn shape, which fits in the inscribed circle.
_GLYPHS = "abdefghkmnprswyzABEFGKMNRWYZ3468&%#?$@+=<"
_LONG_SIDE = 512
_VISIBLE = 70  # The least distance in RGB between an item's colour and the background's.


class Display(NamedTuple):
    """A picture, and where something pops out of it."""

    image: np.ndarray
    target: tuple[float, float, float] | None
    """Row, column and radius in pixels; None where nothing pops out."""


@dataclass(frozen=True)
class Item:
    """One thing in a display. Its sprite is a mask, or a cut-out that has colours of its own."""

    sprite: Image.Image
    colour: np.ndarray
    orientation: float
    size: float = 1.0


def draw_display(
    kind: str, photographs: Sequence[Image.Image], random: np.random.Generator
) -> Display:
    """Draw one of ``SINGLETONS``, or a ``conjunction`` or ``uniform`` display with no target."""
    aspect = random.choice([1, 1, 1, 0.75, 0.75, 0.5625])
    size = (_LONG_SIDE, round(_LONG_SIDE * aspect))[:: random.choice([1, 1, 1, -1])]
    canvas, paper = _background(size, photographs, random)
    places, spacing = _places(size, random)
    items = _cast(kind, len(places), paper, photographs, random)
    largest = max(item.size for item in items)
    diameter = min(spacing * random.uniform(0.5, 1.1) * 2 / (1 + largest), 150 / largest)
    diameter = max(diameter, 13)
    for item, place in reversed(list(zip(items, places, strict=True))):
        _paste(canvas, item, place, diameter)
    if random.random() < 0.3:
        canvas = canvas.filter(ImageFilter.GaussianBlur(random.uniform(0.5, 1.3)))
    image = np.asarray(canvas)
    if random.random() < 0.2:
        noise = random.standard_normal((*image.shape[:2], 1), np.float32) * random.uniform(2, 16)
        image = np.clip(image + noise, 0, 255).astype(np.uint8)
    target = (*places[0][::-1], diameter * items[0].size / 2)
    return Display(image, target if kind in SINGLETONS else None)


def draw_composite(photographs: Sequence[Image.Image], random: np.random.Generator) -> Display:
    """Give a photograph one range of hues, and a patch of it a vivid hue from outside that."""
    picture = crop(photographs, (_LONG_SIDE, _LONG_SIDE * 3 // 4), random)
    hue, saturation, value = np.moveaxis(np.asarray(picture.convert("HSV"), np.float32), 2, 0)
    usual, radius = random.uniform(0, 256), random.uniform(14, 65)
    hue = usual + 20 * np.sin(hue / 256 * 2 * np.pi)
    saturation = np.minimum(saturation * random.uniform(0.5, 2.5), 255)
    odd = (
        np.full_like(hue, usual + random.uniform(55, 200)),
        saturation / 4 + random.uniform(110, 190),
        value / 2 + random.uniform(60, 127),
    )
    scene, patch = (
        Image.fromarray((np.dstack(planes) % 256).astype(np.uint8), "HSV").convert("RGB")
        for planes in ((hue, saturation, value), odd)
    )
    centre = random.uniform(radius, np.array(scene.size) - radius)
    mask = Image.new("L", scene.size)
    ImageDraw.Draw(mask).polygon(
        (centre + radius * _outline(12, 0.7, random)).ravel().tolist(), 255
    )
    scene.paste(patch, mask=mask.filter(ImageFilter.BoxBlur(1)))
    return Display(np.asarray(scene), (*centre[::-1], radius))


def _cast(
    kind: str,
    count: int,
    paper: np.ndarray,
    photographs: Sequence[Image.Image],
    random: np.random.Generator,
) -> list[Item]:
    """Return the target, then the distractors."""
    dimensions = list(random.permutation(SINGLETONS[:3]))
    if kind in dimensions:
        dimensions.sort(key=lambda dimension: dimension != kind)
    turned = "orientation" in dimensions[: 2 if kind == "conjunction" else 1]
    sprite, turn = _sprite(random), random.choice([-1, 1]) * random.uniform(20, 90)
    while turned and not _looks_turned(sprite, turn):
        sprite, turn = _sprite(random), random.choice([-1, 1]) * random.uniform(20, 90)
    if random.random() < 0.12:
        mask, sprite = sprite, crop(photographs, sprite.size, random)
        sprite.putalpha(mask)
    upright = random.choice([0, 0, 90, random.uniform(0, 360), random.uniform(0, 360)])
    usual = Item(sprite, _ink(paper, random), upright)
    other = {
        "colour": {"colour": _ink(paper, random, unlike=usual.colour)},
        "orientation": {"orientation": upright + turn},
        "size": {"size": random.uniform(1.35, 2.2) ** random.choice([-1, 1])},
        "shape": {"sprite": _sprite(random)},
    }
    first, second = (other[dimension] for dimension in dimensions[:2])
    target, kinds = replace(usual, **other.get(kind, {})), [usual]
    if kind == "conjunction":
        kinds = [replace(usual, **first), replace(usual, **second)]
    elif kind != "shape" and random.random() < 0.2:
        kinds.append(replace(usual, **second))  # A second kind, in a way that does not matter.
    items = [target, *(kinds[index % len(kinds)] for index in range(count - 1))]
    variety = random.choice([0, 0, random.random()])
    spin = 180 if kind in ("colour", "size", "uniform") and random.random() < 0.15 else 7 * variety
    return [
        replace(
            item,
            colour=np.clip(item.colour + 14 * variety * random.uniform(-1, 1, 3), 0, 255),
            orientation=item.orientation + random.uniform(-spin, spin),
            size=item.size * (1 + 0.08 * variety * random.uniform(-1, 1)),
        )
        for item in items
    ]


def _sprite(random: np.random.Generator) -> Image.Image:
    """Draw the mask of a letter, an oval, a stroke, a grating or a polygon, solid or hollow."""
    sprite, middle = Image.new("L", (_SPRITE, _SPRITE)), _SPRITE / 2
    pen, choice = ImageDraw.Draw(sprite), random.random()
    line = int(random.integers(5, 20))
    style = {"fill": 255} if random.random() < 0.7 else {"outline": 255, "width": min(line, 12)}
    half = 0.9 * middle * np.array([1, random.choice([1, *random.uniform(0.12, 0.8, 2)])])
    if choice < 0.2:
        glyph = random.choice(list(_GLYPHS))
        pen.text((middle, middle), glyph, 255, random_font(random, 88), anchor="mm")
    elif choice < 0.35:
        pen.ellipse([*(middle - half), *(middle + half)], **style)
    elif choice < 0.5:
        half *= 0.98 * middle / np.hypot(*half)
        pen.rounded_rectangle([*(middle - half), *(middle + half)], line // 2, **style)
    elif choice < 0.68:
        ends = middle + 0.85 * middle * _outline(random.integers(2, 6), 0.5, random)
        points = (
            random.permutation(ends)
            if random.random() < 0.5
            else [point for end in ends for point in (end, np.full(2, middle))]
        )
        pen.line(np.ravel(points).tolist(), 255, line, "curve")
    elif choice < 0.73:
        y, x = np.mgrid[-1 : 1 : _SPRITE * 1j, -1 : 1 : _SPRITE * 1j]
        waves = (1 + np.cos(x * random.uniform(7, 16))) / 2 * np.exp(-3 * (x**2 + y**2) ** 2)
        sprite = Image.fromarray((255 * waves).astype(np.uint8))
    else:
        corners = _outline(random.integers(3, 13), random.choice([1, 0.6, 0.3]), random)
        if len(corners) % 2 == 0 and len(corners) > 5 and random.random() < 0.5:
            corners[::2] *= random.uniform(0.3, 0.6)  # A star.
        pen.polygon((middle + corners * np.maximum(half, 18)).ravel().tolist(), **style)
    return sprite


def _outline(corners: int, nearest: float, random: np.random.Generator) -> np.ndarray:
    """Return points around the origin, at distances from ``nearest`` to 1."""
    angles = np.arange(corners) * 2 * np.pi / corners
    return np.c_[np.cos(angles), np.sin(angles)] * random.uniform(nearest, 1, (corners, 1))


def _looks_turned(sprite: Image.Image, degrees: float) -> bool:
    """Say whether a turn changes a shape as much as the lesser of it and 15 degrees would."""
    before, after, slightly = (
        np.asarray(sprite.rotate(angle).reduce(4), float) for angle in (0, degrees, 15)
    )
    return np.abs(after - before).sum() > max(np.abs(slightly - before).sum(), 0.4 * before.sum())


def _ink(
    paper: np.ndarray, random: np.random.Generator, unlike: np.ndarray | None = None
) -> np.ndarray:
    """Return a colour that shows on ``paper``, and differs plainly from ``unlike``."""
    while True:
        saturation = random.choice([0, *random.uniform(0.4, 1, 3)])
        value = random.uniform(0.5, 1) if saturation else random.choice([0, 1, random.random()])
        colour = 255 * np.array(colorsys.hsv_to_rgb(random.random(), saturation, value))
        if unlike is not None and random.random() < 0.4:
            colour = unlike + (colour - unlike) * random.uniform(0.2, 0.6)
        distinct = unlike is None or np.linalg.norm(colour - unlike) > 45
        if distinct and np.linalg.norm(colour - paper) > _VISIBLE:
            return colour


def _background(
    size: tuple[int, int], photographs: Sequence[Image.Image], random: np.random.Generator
) -> tuple[Image.Image, np.ndarray]:
    """Return a plain, shaded or faintly textured canvas, and its main colour."""
    choices = 255, 255, 0, 128, random.uniform(0, 255), random.uniform(190, 255, 3)
    paper = np.zeros(3) + (*choices, random.uniform(0, 255, 3))[random.integers(7)]
    canvas = Image.new("RGB", size, tuple(paper.astype(int).tolist()))
    if random.random() < 0.2:
        grain = size if random.random() < 0.5 else (2, 2)
        texture = crop(photographs, grain, random).resize(size, Image.Resampling.BILINEAR)
        canvas = Image.blend(canvas, texture, random.uniform(0.05, 0.3))
    return canvas, paper


def crop(
    photographs: Sequence[Image.Image], size: tuple[int, int], random: np.random.Generator
) -> Image.Image:
    """Return the middle of any photograph, at a ``size`` of width and height."""
    photograph = photographs[random.integers(len(photographs))]
    return ImageOps.fit(photograph, size, Image.Resampling.BILINEAR, random.uniform(0, 0.3))


def _places(size: tuple[int, int], random: np.random.Generator) -> tuple[np.ndarray, float]:
    """Return shuffled (x, y) places on a grid, on a ring or scattered, and the room for each."""
    count, layout = round(np.exp(random.uniform(np.log(8), np.log(170)))), random.random()
    extent = np.array(size) * random.choice([1, random.uniform(0.75, 1)])
    spacing = math.sqrt(extent.prod() / count)
    if layout < 0.08:
        count, radius = int(random.integers(6, 17)), min(size) * random.uniform(0.27, 0.42)
        places = radius * _outline(count, 1, random)
        spacing = min(2 * np.pi * radius / count, min(size) - 2 * radius) * 0.8
    elif layout < 0.3:
        spacing *= 0.7
        places = np.empty((0, 2))
        for place in random.uniform(-0.5, 0.5, (4 * count, 2)) * (extent - spacing):
            if len(places) < count and (np.hypot(*(places - place).T) > spacing).all():
                places = np.vstack([places, place])
    else:
        cells = np.maximum(np.round(extent / spacing), 3).astype(int)
        places = (np.argwhere(np.ones(cells)) + 0.5) / cells * extent - extent / 2
        jitter, spacing = random.choice([0, *random.uniform(0, 0.25, 3)]), min(extent / cells)
        places += random.uniform(-jitter, jitter, places.shape) * spacing
        places = random.permutation(places)[: max(8, int(len(places) * random.uniform(0.6, 1.8)))]
        spacing *= 1 - 1.3 * jitter
    return random.permutation(places) + np.array(size) / 2, spacing


def _paste(canvas: Image.Image, item: Item, place: np.ndarray, diameter: float) -> None:
    side = max(4, round(diameter * item.size))
    sprite = item.sprite.resize((side, side), Image.Resampling.BILINEAR)
    sprite = sprite.rotate(item.orientation, Image.Resampling.BILINEAR)
    corner = tuple(np.round(place - side / 2).astype(int).tolist())
    paint = Image.new("RGB", sprite.size, tuple(item.colour.astype(int).tolist()))
    if sprite.mode == "RGBA":
        paint = Image.blend(paint, sprite.convert("RGB"), 0.4)
    canvas.paste(paint, corner, sprite)

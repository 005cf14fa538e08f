"""Which items each search display holds."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from napari_saliency.stimuli.shapes import ROUND_SHAPES, SHAPES

Colour = tuple[int, int, int]
RED, GREEN = (215, 45, 35), (40, 165, 60)
PALETTE = (RED, GREEN, (45, 80, 210), (235, 150, 20), (150, 55, 175), (20, 160, 175))
SIZE_RATIO = 1.6


@dataclass(frozen=True)
class Item:
    """One thing in a display."""

    shape: str
    colour: Colour = (0, 0, 0)
    degrees: float = 0.0
    scale: float = 1.0


Cast = tuple[Item, list[Item]]
"""The target, and the kinds of distractor, which are used equally often."""


@dataclass(frozen=True)
class Design:
    """One kind of display."""

    title: str
    pops_out: bool
    """Whether people find the target at once."""
    cast: Callable[[np.random.Generator, str | None], Cast]
    """Chooses the items, given the shape that the user asked for."""
    in_paper: bool = True
    """The paper's displays have fixed shapes; the others take any."""
    lure: Item | None = None
    """One further distractor, which is unique and yet does not pop out."""


def _fixed(
    title: str, pops_out: bool, target: Item, *kinds: Item, lure: Item | None = None
) -> Design:
    return Design(title, pops_out, lambda random, shape: (target, list(kinds)), lure=lure)


def _singleton(feature: str) -> Design:
    def cast(random: np.random.Generator, shape: str | None) -> Cast:
        shapes = [name for name in SHAPES if feature != "orientation" or name not in ROUND_SHAPES]
        usual, odd = (PALETTE[index] for index in random.permutation(len(PALETTE))[:2])
        item = Item(shape or str(random.choice(shapes)), usual, random.uniform(0, 360))
        # Up to 40 degrees, a turn stays 30 or more from the next symmetry of every shape.
        turn = random.choice([-1, 1]) * random.uniform(30, 40)
        targets = {
            "colour": replace(item, colour=odd),
            "orientation": replace(item, degrees=item.degrees + turn),
            "larger": replace(item, scale=SIZE_RATIO),
            "smaller": replace(item, scale=1 / SIZE_RATIO),
        }
        return targets[feature], [item]

    return Design(f"{feature.capitalize()} singleton", True, cast, in_paper=False)


_TURNED_LS = [Item("L", degrees=degrees) for degrees in (0, 90, 180, 270)]
_BARS = [Item("bar", RED), Item("bar", GREEN, 90)]

DISPLAYS: dict[str, Design] = {
    "shape": _fixed("Triangle among squares", True, Item("triangle"), Item("square")),
    "q_among_o": _fixed("Q among Os", True, Item("Q"), Item("O")),
    "o_among_q": _fixed("O among Qs", False, Item("O"), Item("Q")),
    "tilted_5": _fixed(
        "Tilted 5 and a 2 among 5s", True, Item("5", degrees=45), Item("5"), lure=Item("2")
    ),
    "large_5": _fixed(
        "Large 5 and a 2 among 5s", True, Item("5", scale=SIZE_RATIO), Item("5"), lure=Item("2")
    ),
    "small_5": _fixed(
        "Small 5 and a 2 among 5s", True, Item("5", scale=1 / SIZE_RATIO), Item("5"), lure=Item("2")
    ),
    "2_among_5": _fixed("2 among 5s", False, Item("2"), Item("5")),
    "t_among_l": _fixed("T among upright Ls", True, Item("T"), Item("L")),
    "t_among_rotated_l": _fixed("T among rotated Ls", False, Item("T"), *_TURNED_LS),
    "colour": _fixed("Red among green", True, Item("bar", RED), Item("bar", GREEN)),
    "conjunction": _fixed("Colour and orientation conjoined", False, Item("bar", RED, 90), *_BARS),
    **{
        f"{feature}_singleton": _singleton(feature)
        for feature in ("colour", "orientation", "larger", "smaller")
    },
}
"""Every display by name."""

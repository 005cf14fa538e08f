import numpy as np
import pytest
from PIL import Image, ImageDraw


@pytest.fixture(scope="session")
def shop(photo):
    """Draw a page; ``shop.regions`` holds the boxes of what is on it."""

    def draw(button="#9a9a9a", background="white"):
        page = (
            Image.new("RGB", (1200, 700), background) if isinstance(background, str) else background
        )
        page.paste(Image.fromarray(photo), (680, 160))
        pen = ImageDraw.Draw(page)
        pen.text((90, 160), "A warm bed\nfor every cat", "#303040", font_size=56)
        pen.text(
            (90, 330),
            "Woven by hand from wool, and washable.\nSent out within two days.",
            "#505060",
            font_size=20,
        )
        pen.rounded_rectangle((90, 450, 290, 510), 12, button)
        pen.text((190, 480), "Order now", "white", font_size=24, anchor="mm")
        return np.asarray(page)

    boxes = {
        "button": (90, 450, 290, 510),
        "headline": (90, 170, 397, 287),
        "copy": (90, 333, 460, 378),
        "photo": (680, 160, 1131, 460),
    }
    draw.regions = {
        name: np.array([(top, left), (top, right), (bottom, right), (bottom, left)]) - 0.5
        for name, (left, top, right, bottom) in boxes.items()
    }
    return draw

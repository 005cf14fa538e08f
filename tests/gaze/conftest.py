import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def write(tmp_path):
    """Write text to a file, with ``|`` standing for a tab, and return its path."""

    def write(text, name="looks.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.replace("|", "\t").encode(encoding))
        return path

    return write


@pytest.fixture
def picture(tmp_path):
    """Save pixels, or a blank picture of a shape, and return its path."""

    def picture(name, pixels=(60, 80)):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.zeros(pixels, np.uint8) if isinstance(pixels, tuple) else pixels).save(
            path
        )
        return path

    return picture

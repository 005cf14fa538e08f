"""Make the pictures of docs/study.md, from the example's simulated observers.

xvfb-run -a -s "-screen 0 1600x1200x24" python docs/scripts/study.py
"""

import contextlib
import runpy
import sys
import tempfile
from pathlib import Path

from PIL import Image
from qtpy.QtTest import QTest
from screenshots import IMAGES, dock, press


def photograph(viewer, name: str) -> None:
    """Save the window into the docs."""
    QTest.qWait(300)
    viewer.reset_view()
    window = Image.fromarray(viewer.screenshot(canvas_only=False, flash=False))
    window.convert("RGB").save(IMAGES / f"{name}.jpg", quality=82, subsampling=0)


with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
    sys.argv.append("--no-wait")
    viewer = runpy.run_path(str(Path(IMAGES.parents[1], "examples", "study.py")))["viewer"]
    del viewer.layers[1:]
    viewer.window.resize(1400, 860)
    widget = dock(viewer, "Compare with gaze")
    widget.fixations.table.line.value = "study/export.csv"
    widget.fixations.unfold.value = True
    options = {"columns": "image=Bild, subject=Vp, duration=Dauer", "screen": "1920x1080"}
    for name, text in (options | {"placement": "center"}).items():
        widget.fixations.fields[name].value = text
    press(widget, widget.show_button)
    photograph(viewer, "study-fixations")

    widget.fixations.unfold.value = False
    widget.rivals.tick("buzatu")
    viewer.window.resize(1500, 1140)
    press(widget)
    viewer.layers["astronaut: scanpaths"].visible = False
    photograph(viewer, "study-compare")
    viewer.close()

"""``predict`` from files to files, beside a plain OpenCV loop."""

import os
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from benchmarks.harness import FINE_GRAINED, Row, run_command, run_python
from napari_saliency.io.kinds import list_images

OPENCV_LOOP = """
import sys, pathlib, cv2
out, model = pathlib.Path(sys.argv[1]), cv2.saliency.StaticSaliencyFineGrained_create()
source = pathlib.Path(sys.argv[2])
for path in sorted(source.iterdir()) if source.is_dir() else [source]:
    saliency = model.computeSaliency(cv2.imread(str(path)))[1]
    cv2.imwrite(str(out / (path.stem + ".png")), (saliency * 255).astype("uint8"))
"""


def run(data: Path) -> Iterator[Row]:
    """Time one photograph, a folder, its resumption, and memory at ten times as many."""
    folder = data / "mit1003" / "ALLSTIMULI"
    photos = list_images(folder)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)

        def fresh() -> str:
            return tempfile.mkdtemp(dir=scratch)

        cold = [run_command("predict", photos[0], "--out", fresh()) for _ in range(3)]
        seconds, peak = map(statistics.median, zip(*cold, strict=True))
        peer, _ = run_python("-c", OPENCV_LOOP, fresh(), photos[0])
        yield Row("predict", "command", "1 photograph, cold", seconds, FINE_GRAINED, peer, peak)

        out, label = fresh(), f"{len(photos):,} photographs"
        seconds, peak = run_command("predict", folder, "--out", out)
        peer, _ = run_python("-c", OPENCV_LOOP, fresh(), folder)
        yield Row("predict", "command", f"{label} to PNG", seconds, FINE_GRAINED, peer, peak)
        seconds, peak = run_command("predict", folder, "--out", out)
        yield Row("predict", "command", f"{label}, already done", seconds, peak_megabytes=peak)

        with Image.open(photos[0]) as photo:
            photo.resize((256, 32)).save(scratch / "small.jpg")
        for count in len(photos), 10 * len(photos):
            copies = Path(fresh())
            for number in range(count):
                os.link(scratch / "small.jpg", copies / f"{number}.jpg")
            seconds, peak = run_command("predict", copies, "--out", fresh())
            yield Row("predict", "command", f"{count:,} of 256×32", seconds, peak_megabytes=peak)

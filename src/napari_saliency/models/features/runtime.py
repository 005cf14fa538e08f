"""Running a shipped network with ONNX Runtime, in under half of the time that NumPy takes."""

import os
from functools import cache
from typing import Any

from napari_saliency.core.types import Array
from napari_saliency.models.features.extractor import WEIGHTS


def run_network(name: str, pixels: Array) -> list[Array]:
    """Return the ``(h, w, maps)`` outputs of a network for float32 ``(H, W, 3)`` values."""
    return [
        maps[0]
        for maps in _session(name).run(None, {"pixels": pixels[None].astype("float32", copy=False)})
    ]


@cache
def _session(name: str) -> Any:
    # Its official builds report usage to their maker, unless this is set before the import.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # For the builds that ignore that variable.
    options = onnxruntime.SessionOptions()
    # A view is too small to share out, and idle threads would spin against those of BLAS.
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False  # It would keep the memory of the largest tile.
    model = (WEIGHTS / f"{name}.onnx").read_bytes()
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

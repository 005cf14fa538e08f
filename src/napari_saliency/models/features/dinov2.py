"""Loading and running DINOv2: the only module that needs the ``deep`` extra."""

import copy
import hashlib
import logging
import os
import threading
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.progress import Progress, interruptibly
from napari_saliency.core.types import Array

FOLDER_VARIABLE = "NAPARI_SALIENCY_BACKBONE"
NAME = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
"""The checkpoint from which the shipped weights were learned."""
PATCH, WIDTH = 14, 384
LAYERS = (6, 8, 10)

_FILES = ("config.json", "model.safetensors")
_WEIGHTS_SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
_loading = threading.Lock()
_loaded: dict[str, Any] = {}


def load_network(name: str, progress: Progress) -> Any:
    """Return the network, from the folder that the user names or else from Hugging Face."""
    folder = os.environ.get(FOLDER_VARIABLE)
    source = folder or name
    if source not in _loaded:
        if not (find_spec("torch") and find_spec("transformers")):
            raise SaliencyError(
                "The deep model needs torch and transformers. Install the extra, with "
                'pip install ".[deep]" in the napari-saliency folder, or use the fast model.'
            )
        path = _check_folder(Path(folder)) if folder else _fetch(name, progress)
        _loaded[source] = interruptibly(lambda: _read(path), progress, f"Loading {name}")
    return _loaded[source]


@cache
def quickest(network: Any) -> Any:
    """Return the network in bfloat16 on a CPU that computes in it, and otherwise as it is.

    That is over twice as quick, and changes a map by about 1%.
    """
    import torch

    capabilities: dict[str, bool] = getattr(torch.cpu, "get_capabilities", dict)()
    if has_gpu() or not any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16")):
        return network
    return copy.deepcopy(network).bfloat16()


def has_gpu() -> bool:
    """Say whether the network runs on a GPU."""
    return find_spec("torch") is not None and _device() != "cpu"


def patch_features(network: Any, frames: Array) -> Array:
    """Return ``(frames, rows, columns, layers × WIDTH)`` for ``(frames, H, W, 3)`` pictures."""
    import torch

    with torch.inference_mode():
        pixels = torch.from_numpy(frames).to(_device()).permute(0, 3, 1, 2)
        tokens, kept = network.embeddings(((pixels - 0.45) / 0.226).to(network.dtype)), []
        for number, layer in enumerate(network.encoder.layer, 1):
            tokens = layer(tokens)
            if number in LAYERS:
                kept.append(torch.nn.functional.layer_norm(tokens[:, 1:].float(), [WIDTH]))
        grid = [side // PATCH for side in frames.shape[1:3]]
        return torch.cat(kept, 2).unflatten(1, grid).numpy(force=True)


@cache
def _device() -> str:
    import torch

    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def _check_folder(folder: Path) -> Path:
    if missing := [file for file in _FILES if not (folder / file).is_file()]:
        raise SaliencyError(
            f"{FOLDER_VARIABLE} names {folder}, which lacks {' and '.join(missing)}."
        )
    return folder


def _fetch(name: str, progress: Progress) -> Path:
    """Return the folder in Hugging Face's cache, and go online only if it is not there."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    paths: list[Any] = [try_to_load_from_cache(name, file, revision=REVISION) for file in _FILES]
    if not all(isinstance(path, str) for path in paths):
        step = f"Downloading {name} from Hugging Face (88 MB, once)"
        logging.getLogger(__name__).warning(step)
        progress(0, 0, step)

        def download() -> list[Any]:
            try:
                return [hf_hub_download(name, file, revision=REVISION) for file in _FILES]
            except Exception as error:  # The hub's client raises its HTTP library's own kinds.
                raise SaliencyError(
                    f"The deep model needs {name}, which could not be downloaded "
                    f"({type(error).__name__}). Go online once, or put its {' and '.join(_FILES)} "
                    f"in a folder and name that in the environment variable {FOLDER_VARIABLE}."
                ) from error

        paths = interruptibly(download, progress, step)
    return Path(paths[0]).parent


def _read(folder: Path) -> Any:
    with (folder / "model.safetensors").open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != _WEIGHTS_SHA256:
            raise SaliencyError(
                f"The model.safetensors in {folder} is damaged, or is not that of {NAME} at "
                f"revision {REVISION}, which the deep model needs."
            )
    with _loading:  # transformers' lazy imports and its loader are not safe across threads.
        from transformers import Dinov2Model
        from transformers.utils.logging import disable_progress_bar

        disable_progress_bar()
        try:
            loaded: Any = Dinov2Model.from_pretrained(
                folder, use_safetensors=True, local_files_only=True, output_loading_info=True
            )
        except Exception as error:
            raise SaliencyError(f"The backbone in {folder} cannot be read: {error}") from error
    network, found = loaded
    if found["missing_keys"] or network.config.hidden_size != WIDTH:
        raise SaliencyError(f"The backbone in {folder} is not facebook/dinov2-small.")
    del network.encoder.layer[max(LAYERS) :]
    return network.float().to(_device()).eval()

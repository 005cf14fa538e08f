import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the research data sets in ../shared/data, which are not distributed")
    return folder


@pytest.fixture(scope="session")
def photo():
    """A 300 x 451 RGB photograph that ships with scikit-image."""
    from skimage import data

    image = data.chelsea()
    image.flags.writeable = False
    return image


@pytest.fixture(scope="session")
def deep():
    """The deep model. Where it cannot be had the test is skipped, except in CI."""
    import napari_saliency as ns

    model = ns.load_model("deep")
    try:
        model.load()
    except ns.SaliencyError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))
    return model


@pytest.fixture(scope="session")
def display():
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
        pytest.skip("needs a display; run under xvfb-run -a")


@pytest.fixture
def refusals_under_memory_cap():
    """Run a call on each ``path`` with 256 MiB to spare, and return its SaliencyErrors' text."""
    if sys.platform != "linux":
        pytest.skip("caps the address space")

    def run(call, *paths):
        script = f"""if True:
            import resource, sys, psutil, tifffile, zarr
            import napari_saliency as ns
            from napari_saliency.regions.files import read_regions
            ns.read_image, ns.read_fixations, ns.load_model
            cap = psutil.Process().memory_info().vms + 2**28
            resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
            for path in sys.argv[1:]:
                try:
                    {call}
                except ns.SaliencyError as error:
                    print(error)
        """
        command = [sys.executable, "-c", script, *paths]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    return run

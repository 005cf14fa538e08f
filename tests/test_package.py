import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import napari_saliency as ns

ROOT = Path(__file__).parents[1]


def loaded_by(code):
    script = f"import sys; {code}; print(*{{name.split('.')[0] for name in sys.modules}})"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_import_loads_nothing_heavy():
    heavy = {"napari", "qtpy", "PyQt6", "pyrtools", "sklearn", "numba", "torch", "dask", "pandas"}
    assert not heavy & loaded_by("import napari_saliency")


def test_the_default_model_needs_no_display_and_no_torch():
    code = "import napari_saliency as ns, numpy; ns.saliency_map(numpy.eye(64))"
    assert not {"napari", "qtpy", "torch", "sklearn", "matplotlib", "numba"} & loaded_by(code)


@pytest.mark.parametrize("name", ns.__all__)
def test_public_names_are_documented(name):
    assert inspect.getdoc(getattr(ns, name))


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.stem)
def test_example_runs(script, tmp_path, display):
    result = subprocess.run(
        [sys.executable, script, "--no-wait"], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert "Traceback" not in result.stderr

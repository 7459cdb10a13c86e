"""Fixtures for the tests that need slicer-core. `./run test-slicer` runs them, in their own environment."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest

from xraypose import Estimator, sample

if find_spec("slicer"):
    import slicer

    from slicer_host import MODULE_FOLDER
    from slicer_host.scene import no_swallowed_errors, start_scene
    from ViewpointEstimationLib.logic import Logic as logic_module
else:
    collect_ignore_glob = ["test_*.py"]

_sample_pair = cache(sample.sample_pair)


@pytest.fixture(scope="session")
def pair():
    """The sample's CT, radiograph and true camera."""
    return _sample_pair()


@pytest.fixture(scope="session")
def answer(pair):
    return Estimator(pair[0]).estimate(pair[1])


@pytest.fixture
def logics(monkeypatch):
    """An empty scene. The test fails if an observer raises."""
    monkeypatch.setattr(logic_module, "sample_pair", _sample_pair)
    with no_swallowed_errors():
        yield start_scene()
        slicer.mrmlScene.Clear()


@pytest.fixture
def logic(logics):
    logic = logic_module.Logic()
    yield logic
    logic.close()


@pytest.fixture
def quick_estimates(monkeypatch, answer):
    """For tests of what is done with a result: every estimate gives the sample's own at once."""

    def estimate(self, radiograph, progress):
        for done in (0.0, 0.5, 1.0):
            progress(done, "Searching")
        return replace(answer)

    monkeypatch.setattr(Estimator, "estimate", estimate)


@pytest.fixture
def estimated(logic, quick_estimates):
    logic.loadSample()
    logic.estimate()
    return logic


@pytest.fixture(scope="session")
def host():
    if not shutil.which("Xvfb"):
        pytest.skip("needs Xvfb")
    from slicer_host.application import Host
    from slicer_host.display import start_display

    start_display()
    return Host()


@pytest.fixture
def panel(host, logics):
    host.window.show()
    host.questions, host.agrees = [], False
    yield host.open_module().panel
    host.widget.cleanup()
    host.window.hide()


@pytest.fixture
def pip(monkeypatch):
    """What Slicer's pip was asked for. It can install only onnxruntime, which `./run` keeps off the path."""
    calls = []

    def pip_install(words):
        calls.append(words)
        if not any(word.startswith("onnxruntime") for word in words):
            raise subprocess.CalledProcessError(1, "pip")
        if not (optional := Path(sys.prefix, "optional")).exists():
            pytest.skip("needs onnxruntime: delete .venv-slicer, and ./run test-slicer makes it again")
        monkeypatch.syspath_prepend(optional)

    monkeypatch.setattr(slicer.util, "pip_install", pip_install)
    return calls


@pytest.fixture(scope="session")
def torch_python():
    """Another Python than Slicer's, which has torch."""
    default = MODULE_FOLDER.parent / ".venv" / Path(sys.executable).relative_to(sys.prefix)
    python = Path(os.environ.get("TRAINING_PYTHON", default))
    probe = "import importlib.util as u, sys; sys.exit(not u.find_spec('onnxscript'))"
    if not python.exists() or subprocess.call([python, "-c", probe]):
        pytest.skip("needs torch: run ./run test --all once, or set TRAINING_PYTHON")
    return str(python)

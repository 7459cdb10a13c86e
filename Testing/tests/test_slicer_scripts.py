"""The batch script and the self-tests, in the test host and, if one is named, in Slicer itself."""

import json

import numpy as np
import pytest
from PIL import Image

from slicer_host import MODULE_FOLDER
from slicer_host.launch import SELF_TESTS, run_script
from xraypose import cli
from xraypose.io.overlay import windowed
from xraypose.sample import SAMPLE_CT_PATH, sample_pair

pytestmark = pytest.mark.full

BATCH_SCRIPT = MODULE_FOLDER / "Resources" / "Scripts" / "EstimateViewpoints.py"
in_both = pytest.mark.parametrize("application", ["host", "Slicer"])


def test_the_self_tests_pass_in_slicer():
    done = run_script("Slicer", SELF_TESTS)
    assert done.returncode == 0, done.stdout + done.stderr


@in_both
def test_the_batch_script_writes_what_the_command_line_writes(application, tmp_path):
    Image.fromarray(windowed(sample_pair()[1].pixels)).save(tmp_path / "film.png")
    call = [
        str(SAMPLE_CT_PATH),
        str(tmp_path / "film.png"),
        "--sdd",
        "1100",
        "--pixel-spacing",
        "0.84",
        "--out",
    ]
    done = run_script(application, BATCH_SCRIPT, *call, tmp_path / "ours")
    assert done.returncode == 0, done.stderr
    assert cli.main(["estimate", *call, str(tmp_path / "theirs")]) == 0
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    assert {"film.json", "film.tfm", "film.png", "summary.csv"} <= {path.name for path in ours.iterdir()}
    first, second = (json.loads((folder / "film.json").read_text()) for folder in (ours, theirs))
    assert first.keys() == second.keys()
    assert np.allclose(first["source"], second["source"], atol=0.5)


@in_both
@pytest.mark.parametrize(
    ("call", "status", "message"),
    [
        (["{ct}", "{folder}/absent.png", "--out", "{folder}"], 1, "absent.png: no such file"),
        (["{folder}/absent.nii", "{folder}/film.png", "--out", "{folder}"], 1, "absent.nii: no such file"),
        (["{ct}"], 2, "usage"),
    ],
)
def test_the_batch_script_exits_by_itself_when_it_is_refused(application, tmp_path, call, status, message):
    Image.linear_gradient("L").save(tmp_path / "film.png")
    done = run_script(
        application, BATCH_SCRIPT, *(w.format(ct=SAMPLE_CT_PATH, folder=tmp_path) for w in call)
    )
    assert done.returncode == status
    assert message in done.stdout + done.stderr
    assert "Traceback" not in done.stderr


def test_starting_slicer_imports_neither_the_core_nor_the_panel(tmp_path):
    script = tmp_path / "report.py"
    script.write_text("import sys, slicer; print(*sys.modules); slicer.util.exit(0)")
    imported = run_script("host", script).stdout.split()
    assert {"ViewpointEstimation", "ViewpointTraining"} <= set(imported)
    assert not [
        name
        for name in imported
        if name.startswith(("xraypose", "scipy", "ViewpointEstimationLib.p", "ViewpointTrainingLib"))
    ]

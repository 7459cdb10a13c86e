"""The Viewpoint Training module, with real worker processes."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import CancelledError
from pathlib import Path
from unittest import TestCase
from unittest.mock import Mock

import numpy as np
import pytest
import slicer

from dicom_writer import write_dicom, write_series
from slicer_host import MODULE_FOLDERS, cases, nodes, user, widgets
from ViewpointEstimationLib.logic import Packages
from ViewpointEstimationLib.logic.CtInput import addCt
from ViewpointTrainingLib import SelfTest
from ViewpointTrainingLib.logic.Cts import saveCt
from ViewpointTrainingLib.logic.Logic import Logic
from ViewpointTrainingLib.logic.Run import Run
from xraypose import InputError, read_ct
from xraypose.sample import SAMPLE_CT_PATH
from xraypose.threads import ignore_progress

pytestmark = pytest.mark.full


def until(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        user.wait(0.1)


@pytest.fixture
def training(logics):
    logic = Logic()
    yield logic
    logic.close()


@pytest.fixture
def open_panel(host, logics, tmp_path):
    def open_panel():
        panel = host.open_module("ViewpointTraining").panel
        panel.options = SelfTest.TINY
        user.wait()
        return panel

    host.app.userSettings().clear()
    host.app.userSettings().setValue("ViewpointTraining/Folder", str(tmp_path))
    host.questions, host.agrees = [], False
    host.window.show()
    yield open_panel
    host.widget.cleanup()
    host.app.userSettings().clear()
    host.window.hide()


def test_a_run_is_cancelled_killed_resumed_and_used(host, open_panel, torch_python, pip, pair, tmp_path):
    panel = open_panel()
    addCt(cases.small_ct(), "Doe^Jane")
    user.click(panel.ctList.sceneButton)
    user.type_into(panel.minutesBox, "0.2")
    panel.settings.collapsed = False
    user.type_into(panel.pythonBox, f'"{torch_python}"')
    user.click(panel.startButton)
    run = panel.logic.run
    slicer.mrmlScene.Clear()
    until(lambda: run.events("progress") or not run.isRunning)
    assert "left" in panel.runner.progressBar.format, panel.statusLabel.text
    assert all("<img" in each.text for each in (panel.monitor.lossPlot, panel.monitor.samples))
    user.click(panel.runner.cancelButton)
    until(lambda: not run.isRunning)
    assert (run.problem, panel.resumeButton.visible) == ("", True)
    assert not any(b"Doe" in path.read_bytes()[:9999] for path in run.folder.iterdir())
    saved = run.events("checkpoint")[-1]["step"]

    # As after a restart of Slicer.
    host.widget.cleanup()
    panel = open_panel()
    assert f"saved at step {saved}" in panel.statusLabel.text
    user.click(panel.resumeButton)
    run = panel.logic.run
    os.kill(run.worker.processId, signal.SIGKILL)
    until(lambda: not run.isRunning)
    assert "killed by signal 9" in panel.statusLabel.text

    user.click(panel.resumeButton)
    until(lambda: not run.isRunning)
    assert "Finished" in panel.statusLabel.text
    assert run.events("start")[-1]["step"] == saved > 0
    assert list(tmp_path.iterdir()) == [run.model]
    assert host.questions == []

    user.click(panel.useButton)
    host.widget.cleanup()
    estimation = host.open_module().panel
    estimation.logic.parameters.radiograph = estimation.logic.radiographs.add(pair[1], "film")
    host.agrees = True
    user.unfold(estimation.model)
    assert user.unwrapped(estimation.model.modelBox).currentText() == run.model.name
    user.click(estimation.estimateButton)
    assert "By the model alone" in estimation.statusLabel.text


def test_the_self_tests_pass(training, torch_python):
    for check in (SelfTest.checkFailure, SelfTest.checkTraining):
        check(TestCase(), training, torch_python, ignore_progress)


def test_torch_is_installed_only_if_the_user_agrees(host, open_panel, pip, tmp_path):
    panel = open_panel()
    widgets.QFileDialog.answers.append(SAMPLE_CT_PATH.parent)
    user.click(panel.ctList.folderButton)
    user.click(panel.startButton)
    assert ("torch" in host.questions[0], pip) == (True, [])
    host.agrees = True
    user.click(panel.startButton)
    assert {"--only-binary=:all:", f"numpy=={np.__version__}"} <= set(pip[0])
    assert "another Python" in panel.statusLabel.text
    assert (panel.logic.run, list(tmp_path.iterdir())) == (None, [])


def test_torch_is_not_tried_on_an_intel_mac(pip, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr("platform.machine", lambda: "x86_64")
    with pytest.raises(InputError, match="macOS"):
        Packages.install(Packages.TRAINING)
    assert pip == []


def test_a_worker_with_no_torch_says_so_and_leaves_nothing(training, tmp_path):
    training.start([addCt(cases.small_ct(), "CT")], tmp_path)
    assert training.wait() is None
    assert "training needs torch" in training.run.problem
    assert list(tmp_path.iterdir()) == []


def test_a_worker_that_dies_without_a_word_shows_its_output(training, tmp_path):
    training.start([SAMPLE_CT_PATH], tmp_path, options=["--no-such-option"])
    training.wait()
    assert "status 2" in training.run.problem
    assert "--no-such-option" in training.run.problem


def test_paths_count_from_the_callers_folder_and_home(training, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(Path(sys.executable).parents[1])
    training.start([SAMPLE_CT_PATH], "~/models", python=os.path.relpath(sys.executable))
    training.wait()
    assert "training needs torch" in training.run.problem
    assert training.run.folder.parent == tmp_path / "models"


def test_an_error_names_the_volume_and_not_its_copy(training, torch_python, tmp_path):
    mask = slicer.util.addVolumeFromArray(np.pad(np.ones((20,) * 3, np.int16), 5), np.eye(4), "Doe's mask")
    training.start([SAMPLE_CT_PATH, mask], tmp_path, python=torch_python, options=SelfTest.TINY)
    training.wait()
    assert training.run.problem.startswith("Doe's mask: this is a mask")


def test_copies_are_findable_from_the_first(training, tmp_path):
    def look(*_):
        (other := Logic()).findUnfinished(tmp_path)
        assert other.run
        raise CancelledError

    with pytest.raises(CancelledError):
        training.start([addCt(cases.small_ct(), "CT")], tmp_path, progress=look)


def test_a_start_that_is_refused_or_cancelled_leaves_nothing(training, tmp_path):
    ct = addCt(cases.small_ct(), "CT")
    with pytest.raises(InputError, match="absent-python: no such file"):
        training.start([ct], tmp_path, python=str(tmp_path / "absent-python"))
    with pytest.raises(InputError, match="minutes must be"):
        training.start([ct], tmp_path, minutes=-1)
    with pytest.raises(CancelledError):
        training.start([ct, ct], tmp_path, progress=lambda done, _: done and training.cancel())
    assert list(tmp_path.iterdir()) == []


def test_no_worker_outlives_a_slicer_that_crashes(torch_python, tmp_path):
    script = (
        "import os, sys; from slicer_host.scene import start_scene; start_scene();"
        "from ViewpointTrainingLib.logic.Logic import Logic; logic = Logic();"
        "logic.start(sys.argv[1:2], sys.argv[2], python=sys.argv[3]);"
        "print(logic.run.worker.processId, flush=True); os._exit(1)"
    )
    paths = os.pathsep.join(map(str, (*MODULE_FOLDERS, MODULE_FOLDERS[0].with_name("Testing"))))
    command = [sys.executable, "-c", script, SAMPLE_CT_PATH, tmp_path, torch_python]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": paths}, capture_output=True, text=True)
    status = Path(f"/proc/{int(done.stdout)}/status")
    for _ in range(600):
        try:
            if "zombie" in status.read_text():
                return
        except OSError:
            return
        time.sleep(0.1)
    os.kill(int(done.stdout), signal.SIGKILL)
    pytest.fail("the worker is still running")


def test_half_a_line_waits_and_a_resumed_curve_does_not_run_backwards(tmp_path):
    events = [
        ("start", 0),
        ("progress", 5),
        ("checkpoint", 6),
        ("progress", 9),
        ("start", 6),
        ("progress", 8),
    ]
    lines = "".join(f'{{"event": "{kind}", "step": {step}}}\n' for kind, step in events)
    (tmp_path / "progress.jsonl").write_text(lines + '{"event": "progress", "step": 9')
    assert [event["step"] for event in Run(tmp_path).events("progress")] == [5, 8]


@pytest.fixture
def left_run(tmp_path):
    """With lines of progress that make no sense."""
    (folder := tmp_path / "model-1.training").mkdir()
    Run(folder).describe(["ct0.mha"], [])
    (folder / "progress.jsonl").write_text("{}\n7\n")
    return folder


def test_a_model_is_kept_if_its_worker_died_before_saying_so(training, left_run, tmp_path, monkeypatch):
    monkeypatch.setattr("ViewpointTrainingLib.logic.Logic.offerModel", (offered := []).append)
    (left_run / "model.onnx").write_bytes(b"whole")
    training.findUnfinished(tmp_path)
    assert list(tmp_path.iterdir()) == offered == [tmp_path / "model-1.onnx"]


def test_a_failed_resume_keeps_the_checkpoint_and_runs_no_code_of_the_folders(training, left_run, tmp_path):
    (left_run / "model.checkpoint.npz").write_bytes(b"hours of work")
    (left_run / "argparse.py").write_text("raise SystemExit('imported')")
    training.findUnfinished(tmp_path)
    training.resume()
    training.wait()
    assert "training needs torch" in training.run.problem
    assert training.run.canResume


def test_a_run_that_cannot_be_deleted_is_reported(training, left_run, tmp_path, monkeypatch):
    training.findUnfinished(tmp_path)
    monkeypatch.setattr("shutil.rmtree", lambda *_, **__: None)
    with pytest.raises(InputError, match="may hold copies of CTs"):
        training.discard()


def test_a_run_that_another_is_training_is_not_offered(training, torch_python, tmp_path):
    training.start([SAMPLE_CT_PATH], tmp_path, minutes=5, python=torch_python, options=SelfTest.TINY)
    other = Logic()
    other.findUnfinished(tmp_path)
    assert other.run is None
    training.run.worker.end()
    other.findUnfinished(tmp_path)
    assert other.run.folder == training.run.folder


def test_an_unfinished_run_gives_way_only_to_one_that_learns(training, left_run, torch_python, tmp_path):
    training.findUnfinished(tmp_path)
    training.start([SAMPLE_CT_PATH], tmp_path, replace=True)
    training.wait()
    assert "training needs torch" in training.run.problem
    assert list(tmp_path.iterdir()) == [left_run]
    training.findUnfinished(tmp_path)
    options = (*SelfTest.TINY, "--steps", "1")
    training.start([SAMPLE_CT_PATH], tmp_path, python=torch_python, options=options, replace=True)
    assert [training.wait()] == list(tmp_path.iterdir())


def test_discarding_a_run_brings_up_the_one_before(training, left_run, tmp_path):
    (newer := tmp_path / "model-2.training").mkdir()
    Run(newer).describe(["ct0.mha"], [])
    training.findUnfinished(tmp_path)
    training.discard()
    assert (newer.exists(), training.run.folder) == (False, left_run)


def test_closing_after_cancel_still_gives_the_worker_time_to_save(left_run):
    run = Run(left_run)
    worker = run.worker = Mock(exitStatus=130)
    run.cancel()
    run.close()
    ((seconds,),) = (call.args for call in worker.end.mock_calls)
    assert seconds > 0


def test_a_ct_from_the_scene_is_saved_where_it_lies(logics, tmp_path):
    ct, turn = cases.small_ct(), np.array([[0, -1, 0, 3], [1, 0, 0, 4], [0, 0, 1, 5], [0, 0, 0, 1]])
    nodes.add_transform(turn, node := addCt(ct, "CT"))
    saved = read_ct(saveCt(node, tmp_path / "ct.mha", ignore_progress))
    assert np.array_equal(saved.voxels, ct.voxels)
    assert saved.ras_from_ijk == pytest.approx(turn @ ct.ras_from_ijk)


def test_a_folder_gives_its_volumes_and_dicom_series_but_no_xrays(training, tmp_path):
    write_series(tmp_path / "a" / "chest", np.zeros((2, 16, 16), np.int16), [(0, 0, 0), (0, 0, 1)])
    write_dicom(tmp_path / "a" / "films" / "film.dcm", np.eye(16, dtype=np.uint16))
    (tmp_path / "b.nii.gz").write_bytes(SAMPLE_CT_PATH.read_bytes())
    assert training.ctsIn(tmp_path) == [tmp_path / "a" / "chest", tmp_path / "b.nii.gz"]
    (copies := tmp_path / "a" / "films" / "model.training").mkdir()
    (tmp_path / "b.nii.gz").rename(copies / "ct0.nii.gz")
    with pytest.raises(InputError, match="holds no CT"):
        training.ctsIn(tmp_path / "a" / "films")


def test_linked_folders_are_searched_once(training, tmp_path):
    write_series(tmp_path / "store", np.zeros((2, 16, 16), np.int16), [(0, 0, 0), (0, 0, 1)])
    (cohort := tmp_path / "cohort").mkdir()
    for name, target in (("patient", tmp_path / "store"), ("loop", cohort)):
        (cohort / name).symlink_to(target)
    assert training.ctsIn(cohort) == [cohort / "patient"]

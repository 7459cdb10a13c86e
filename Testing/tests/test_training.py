"""`xraypose-train fit` as users, Slicer and torchrun run it."""

import errno
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from classifier_trials import answers, drr_trials
from dicom_writer import write_series
from xraypose import Camera, Classifier, Radiograph, Renderer
from xraypose.geometry.metrics import geodesic_degrees
from xraypose.sample import SAMPLE_CT_PATH
from xraypose_training.cli import main

ROOT = Path(__file__).resolve().parents[2]
TINY = ["--input-size", "32", "--classes", "300", "--batch-size", "32", "--threads", "1"]
PATHS = os.pathsep.join(str(ROOT / name) for name in ("ViewpointEstimation", "ViewpointTraining"))
ENVIRONMENT = os.environ | {"PYTHONPATH": PATHS}
# Slicer has none of these, and training must not need them.
AS_IN_SLICER = (
    "import runpy, sys; sys.modules.update(dict.fromkeys(['tqdm', 'matplotlib', 'numba', 'onnxruntime']));"
    "runpy.run_module('xraypose_training', run_name='__main__')"
)


class Run:
    def __init__(self, folder):
        self.model, self.progress = folder / "model.onnx", folder / "progress.jsonl"
        self.checkpoint = folder / "model.checkpoint.npz"

    def arguments(self, *options, cts=(SAMPLE_CT_PATH,)):
        return [
            str(word) for word in ("fit", *cts, "--out", self.model, "--progress", self.progress, *options)
        ]

    def events(self, kind):
        lines = self.progress.read_text().split("\n")[:-1] if self.progress.exists() else []
        return [event for event in map(json.loads, lines) if event["event"] == kind]

    def wait_for(self, kind, count=1):
        for _ in range(1800):
            if len(self.events(kind)) >= count:
                return
            assert not self.events("error")
            time.sleep(0.1)
        pytest.fail(f"no {kind} event came")

    def weights(self):
        with np.load(self.checkpoint) as arrays:
            return np.concatenate([arrays[name].ravel() for name in arrays if name.startswith("network")])


@pytest.fixture
def run(tmp_path):
    pytest.importorskip("torch")
    return Run(tmp_path)


@pytest.fixture
def start():
    """Starts Python processes, and sees that none outlives the test."""
    processes = []

    def start(*arguments):
        processes.append(subprocess.Popen([sys.executable, *map(str, arguments)], env=ENVIRONMENT))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.mark.parametrize(
    "options",
    [
        ["--minutes", "0"],
        ["--minutes", "nan"],
        ["--roll", "20", "10"],
        ["--field", "0", "1"],
        ["--classes", "3"],
        ["--method", "azimuth-classes", "--roll", "-90", "90"],
        ["--sampler", "deserno", "--roll", "0", "360"],
        ["--method", "nearest-neighbour", "--network", "resnet18"],
    ],
)
def test_a_wrong_call_exits_with_2(options):
    with pytest.raises(SystemExit, match="2"):
        main(["fit", "ct.nii", "--out", "model.onnx", *options])


@pytest.mark.full
def test_a_killed_worker_resumes_and_its_model_knows_the_ct(run, start, sample_ct, tmp_path):
    ct = shutil.copy(SAMPLE_CT_PATH, tmp_path / "Doe Jané.nii.gz")
    options = ["--steps", 300, "--input-size", 32, "--classes", 1000, "--batch-size", 128, "--threads", 1]
    extras = ["--note", "CC BY 3.0", "--checkpoint-seconds", 1, "--samples", tmp_path / "samples.png"]
    worker = start("-c", AS_IN_SLICER, *run.arguments(*options, *extras, cts=[ct]))
    run.wait_for("checkpoint", 3)
    worker.kill()
    worker.wait()
    saved = run.events("checkpoint")[-1]["step"]
    assert main(run.arguments(*options, cts=[ct])) == 1
    assert "unfinished run" in run.events("error")[0]["message"]

    assert start("-c", AS_IN_SLICER, *run.arguments("--resume", "--threads", 1, cts=[ct])).wait() == 0
    assert run.events("start")[1]["step"] >= saved > 0
    assert run.events("done")[0]["step"] == 300
    assert {"loss", "seconds_left", "done"} <= run.events("progress")[0].keys()
    assert (tmp_path / "samples.png").exists()
    assert not run.checkpoint.exists()
    model = run.model.read_bytes()
    assert b"Doe Jan" not in model
    assert b"networks.py" not in model
    assert Classifier(run.model).description.card["note"] == "CC BY 3.0"
    for trials in drr_trials(sample_ct, 20).values():
        errors, _ = answers(Classifier(run.model), trials)
        assert np.mean(errors <= 30) >= 0.9
        assert np.median(errors) < 10
    assert main(run.arguments("--resume", cts=[ct])) == 1
    assert run.model.read_bytes() == model


@pytest.mark.full
def test_a_model_that_is_replaced_is_kept(run, tmp_path):
    run.model.write_bytes(b"days of work")
    (tmp_path / "model.replaced-1.onnx").write_bytes(b"weeks of work")
    assert main(run.arguments(*TINY, "--steps", 1)) == 0
    assert run.events("done")[0]["replaced"] == "model.replaced-2.onnx"
    kept = [(tmp_path / f"model.replaced-{number}.onnx").read_bytes() for number in (1, 2)]
    assert kept == [b"weeks of work", b"days of work"]
    assert Classifier(run.model).description.card["training"]["step"] == 1


@pytest.mark.full
def test_the_cancel_file_saves_and_stops_and_a_resumed_run_must_be_the_same(run, start, tmp_path):
    worker = start("-m", "xraypose_training", *run.arguments(*TINY, "--cancel-file", tmp_path / "cancel"))
    run.wait_for("progress")
    (tmp_path / "cancel").touch()
    assert worker.wait(60) == 130
    assert run.events("checkpoint")[-1]["step"] >= run.events("progress")[-1]["step"]
    assert (len(run.events("cancelled")), run.model.exists()) == (1, False)
    assert main(run.arguments("--resume", "--seed", 3)) == 1
    other = np.random.default_rng(0).integers(-1000, 1000, (20, 20, 20))
    write_series(tmp_path / "other", other, np.outer(range(20), (0, 0, 1)))
    assert main(run.arguments("--resume", "--others", tmp_path / "other")) == 1
    run.checkpoint.write_bytes(run.checkpoint.read_bytes()[:5000])
    assert main(run.arguments("--resume")) == 1
    for event, cause in zip(run.events("error"), ("seed 0", "other CTs", "damaged"), strict=True):
        assert cause in event["message"]


@pytest.mark.full
def test_a_worker_saves_and_ends_when_its_parent_does(run, start):
    parent = start("-c", "import time; time.sleep(600)")
    worker = start("-m", "xraypose_training", *run.arguments(*TINY, "--parent", parent.pid))
    run.wait_for("progress")
    parent.kill()
    parent.wait()
    assert worker.wait(60) == 130
    assert run.events("checkpoint")[-1]["step"] > 0


@pytest.mark.full
def test_a_full_disk_keeps_the_last_checkpoint_and_a_seed_repeats_it(run, tmp_path, monkeypatch):
    def filling(descriptor):
        if len(current.events("checkpoint")) == 4:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", filling)
    runs = []
    for name, seed in (("first", 1), ("again", 1), ("other", 2)):
        (tmp_path / name).mkdir()
        runs.append(current := Run(tmp_path / name))
        assert main(current.arguments(*TINY, "--steps", 9, "--seed", seed, "--checkpoint-seconds", 0)) == 1
        assert current.events("error")[0]["message"].endswith("model.checkpoint.npz: no space left on device")
        assert set((tmp_path / name).iterdir()) == {current.checkpoint, current.progress}
    assert np.array_equal(runs[0].weights(), runs[1].weights())
    assert not np.array_equal(runs[0].weights(), runs[2].weights())


@pytest.mark.full
def test_two_processes_under_torchrun_train_one_model_on_patients_kept_apart(run, start, sample_ct, tmp_path):
    cts = [tmp_path / f"ct{number}" for number in range(4)]
    for number, folder in enumerate(cts):
        slices = sample_ct.voxels[number::6, ::8, ::8]
        positions = np.outer(np.arange(len(slices)), (0, 0, 15))
        write_series(folder, slices, positions, PixelSpacing=[11, 11], PatientID=f"secret{max(number, 1)}")
    torchrun = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        2,
        "--standalone",
        "--local-addr",
        "127.0.0.1",
    ]
    options = [*TINY, "--minutes", 0.1, "--renderer", "fourier", "--sampler", "hopf"]
    assert start(*torchrun, "-m", "xraypose_training", *run.arguments(*options, cts=cts)).wait(300) == 0
    (started,), (done,) = run.events("start"), run.events("done")
    assert (started["processes"], started["training_cts"] + started["validation_cts"]) == (2, 4)
    assert done["on_other_patients"]
    assert run.events("progress")[-1]["loss"] < run.events("progress")[0]["loss"]
    assert Classifier(run.model).description.card["training"]["processes"] == 2
    assert b"secret" not in run.model.read_bytes() + run.progress.read_bytes()


@pytest.mark.full
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--network", "no_such_network"], "no_such_network"),
        (["--validate", SAMPLE_CT_PATH], "both the training and the validation"),
        (["--others", SAMPLE_CT_PATH], "also among the other CTs"),
        (["--samples", SAMPLE_CT_PATH], "never overwritten"),
        (["--others", "absent.nii.gz"], "absent.nii.gz"),
        (["--out", SAMPLE_CT_PATH], "ends in .onnx"),
    ],
)
def test_bad_input_is_one_line_and_leaves_nothing(run, capsys, options, cause):
    assert main(run.arguments(*TINY, *options)) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert cause in run.events("error")[0]["message"]
    assert list(run.model.parent.iterdir()) == [run.progress]


@pytest.mark.full
def test_with_no_budget_a_limited_range_is_learnt_and_training_ends_by_itself(run, sample_ct, monkeypatch):
    monkeypatch.setattr("xraypose_training.schedule._LEAST_PATIENCE_STEPS", 100)
    monkeypatch.setattr("xraypose_training.schedule._LEAST_GAIN", 0.1)
    assert main(run.arguments(*TINY, "--primary", 120, 240, "--secondary", -10, 10, "--roll", -10, 10)) == 0
    assert run.events("progress")[0]["seconds_left"] is None
    classifier, renderer = Classifier(run.model), Renderer(sample_ct)
    for primary in (140, 180, 215):
        camera = Camera.from_c_arm(
            primary, isocentre=sample_ct.centre, image_size=(64, 64), pixel_spacing=(9, 9)
        )
        found = classifier.classify(Radiograph(renderer.render(camera)))
        assert geodesic_degrees(found.rotation, camera.rotation) < 12


@pytest.mark.full
def test_a_pretrained_backbone_learns_and_exports(run):
    pytest.importorskip("timm", reason='needs the extra "backbones", whose torchvision must match torch')
    options = ["--network", "resnet18", "--steps", 150, "--batch-size", 32, "--classes", 300, "--threads", 1]
    assert main(run.arguments(*options, "--secondary", 0, 0, "--roll", 0, 0)) == 0
    assert run.events("done")[0]["within_30_degrees"] > 0.6  # chance is one in six
    assert Classifier(run.model).description.card["training"]["settings"]["network"] == "resnet18"

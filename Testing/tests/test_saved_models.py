"""A model and a checkpoint that version 0.1.0 wrote must go on working."""

import shutil
from pathlib import Path

import pytest

from xraypose import Camera, Classifier, Radiograph, Renderer
from xraypose.geometry.metrics import geodesic_degrees
from xraypose.sample import SAMPLE_CT_PATH
from xraypose_training.cli import main

pytest.importorskip("onnxruntime")

DATA = Path(__file__).parent / "data"


@pytest.mark.parametrize("primary", [30, 100, 200])
def test_a_model_of_format_1_still_classifies(sample_ct, primary):
    camera = Camera.from_c_arm(primary, isocentre=sample_ct.centre, image_size=(64, 64), pixel_spacing=(9, 9))
    found = Classifier(DATA / "model_format_1.onnx").classify(Radiograph(Renderer(sample_ct).render(camera)))
    assert geodesic_degrees(found.rotation, camera.rotation) < 12
    assert found.familiarity > 0.999
    assert found.modes[0].probability > 0.8


@pytest.mark.full
def test_a_checkpoint_of_format_1_still_resumes(tmp_path):
    """It stopped at step 4 of 8. Its large arrays repeat their first values, so that the file is small."""
    pytest.importorskip("torch")
    shutil.copy(DATA / "format_1.checkpoint.npz", tmp_path / "model.checkpoint.npz")
    model, progress = tmp_path / "model.onnx", tmp_path / "progress"
    call = ["fit", SAMPLE_CT_PATH, "--out", model, "--resume", "--threads", 1, "--progress", progress]
    assert main(list(map(str, call))) == 0
    assert '{"event": "start", "step": 4,' in progress.read_text()
    training = Classifier(model).description.card["training"]
    assert (training["step"], training["settings"]["classes"]) == (8, 100)


@pytest.mark.parametrize("secondary", [0, 60, -75])
def test_a_model_of_a_range_of_views_is_never_reliable(sample_ct, secondary):
    geometry = {"isocentre": sample_ct.centre, "image_size": (64, 64), "pixel_spacing": (9, 9)}
    pixels = Renderer(sample_ct).render(Camera.from_c_arm(200, secondary, **geometry))
    found = Classifier(DATA / "model_format_1.onnx").classify(Radiograph(pixels))
    assert found.verdict != "reliable"
    assert found.confidence <= 0.5

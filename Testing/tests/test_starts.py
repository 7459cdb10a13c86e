"""What a starting camera may lend to an X-ray, and what it may not."""

import json

import numpy as np
import pytest
from PIL import Image

from xraypose import Camera, Estimator, Radiograph, Simulator, read_result
from xraypose.cli import main
from xraypose.geometry.metrics import spatial_error
from xraypose.io.result_files import camera_to_json
from xraypose.sample import SAMPLE_CT_PATH


def view(ct, sdd):
    geometry = {"sod": 850, "sdd": sdd, "image_size": (320, 280), "pixel_spacing": (1.35, 1.35)}
    return Camera.from_c_arm(155, 8, 5, isocentre=ct.centre, **geometry)


def film(ct, camera):
    return Simulator(ct).simulate(camera, np.random.default_rng(0))


@pytest.mark.parametrize("options", [[], ["--pixel-spacing", 1.35]])
def test_a_distance_that_the_start_only_fitted_is_fitted_again(sample_ct, tmp_path, options):
    truth = view(sample_ct, 1020)
    Image.fromarray((film(sample_ct, truth) * 65535).astype(np.uint16)).save(tmp_path / "next.png")
    guesses = {"sdd": 1100, "principal_point": [159.5, 139.5]}
    start = camera_to_json(view(sample_ct, 1100)) | {"verdict": "reliable", "assumed": guesses}
    (tmp_path / "start.json").write_text(json.dumps(start))
    call = [SAMPLE_CT_PATH, tmp_path / "next.png", *options, "--start", tmp_path / "start.json"]
    assert main(map(str, ["estimate", *call, "--out", tmp_path / "out"])) == 0
    result = read_result(tmp_path / "out" / "next.json")
    assert (result.assumed.keys(), result.estimated) == (guesses.keys(), ("sdd",))
    assert result.camera.sdd == pytest.approx(1020, abs=12)
    assert spatial_error(result.camera, truth, sample_ct.points_above(200)) < 10


def test_a_mirror_that_is_given_outweighs_the_starts(sample_ct):
    start = view(sample_ct, 1100)
    flipped = Radiograph(film(sample_ct, start)[:, ::-1], start.pixel_spacing, start.sdd, mirrored=True)
    result = Estimator(sample_ct).refine(flipped, start)
    assert (result.verdict, result.mirrored) == ("reliable", True)
    assert result.camera.source == pytest.approx(start.source, abs=3)

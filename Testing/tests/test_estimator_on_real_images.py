"""The estimator on the real images of the shared data."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import wrist
from localizers import localizers
from xraypose import Estimator, read_camera, read_ct, read_radiograph
from xraypose.cli import main
from xraypose.geometry.metrics import geodesic_degrees, projected_error

pytestmark = pytest.mark.full


@pytest.mark.parametrize("index", range(4))
def test_a_localizer_without_its_position_tags(shared_data, tmp_path, index):
    localizer = localizers(shared_data / "paired", tmp_path)[index]
    ct, truth = read_ct(localizer.ct_path), localizer.truth
    result = Estimator(ct).estimate(read_radiograph(localizer.path))
    points = ct.points_above(0)
    assert (result.mirrored, result.camera.table_axis) == (truth.mirrored, truth.table_axis)
    assert geodesic_degrees(result.rotation, truth.rotation) < 2
    assert projected_error(result.camera, truth, points[truth.sees(points)]) < 4
    assert result.verdict == "reliable"


@pytest.mark.parametrize("air", [False, True])
def test_a_localizer_at_one_end_of_a_long_matrix(shared_data, tmp_path, air):
    localizer = localizers(shared_data / "paired", tmp_path)[0]
    ct, scout, truth = read_ct(localizer.ct_path), read_radiograph(localizer.path), localizer.truth
    rest = np.random.default_rng(0).normal(scout.pixels[:, 0].mean(), air, (2000, scout.image_size[0]))
    result = Estimator(ct).estimate(replace(scout, pixels=np.vstack([scout.pixels, rest]), exposed=None))
    assert result.verdict == "reliable"
    assert geodesic_degrees(result.rotation, truth.rotation) < 2
    assert projected_error(result.camera, truth, ct.points_above(0)) < 4


def test_a_localizer_that_is_no_longer_dicom(shared_data, tmp_path, capsys):
    localizer = localizers(shared_data / "paired", tmp_path)[0]
    scout, truth = read_radiograph(localizer.path), localizer.truth
    Image.fromarray(scout.pixels).save(tmp_path / "scout.tif")
    words = ["estimate", localizer.ct_path, tmp_path / "scout.tif", "--localizer", "--out", tmp_path / "out"]
    words = [str(word) for word in (*words, "--pixel-spacing", *scout.pixel_spacing)]
    assert main([*words, "--sdd", "949"]) == 1
    assert "from the source to the isocentre" in capsys.readouterr().err
    assert main(words) == 0
    points = read_ct(localizer.ct_path).points_above(0)
    assert projected_error(read_camera(tmp_path / "out" / "scout.json"), truth, points) < 4


def test_the_two_wrist_cameras_agree(shared_data):
    folder = shared_data / "paired" / "wrist_autoscoper"
    estimator, views = (
        Estimator(wrist.radius(folder)),
        zip(wrist.radiographs(folder, "0099"), wrist.cameras(folder), strict=True),
    )
    poses = [
        wrist.lab_from_bone(estimator.estimate_together([x], [camera])[0], camera)[:3, :3]
        for x, camera in views
    ]
    assert geodesic_degrees(*poses) < 3


def test_another_persons_film_fails(shared_data, sample_ct):
    film = read_radiograph(shared_data / "xray" / "chest_pa_commons-normal.jpg")
    assert Estimator(sample_ct).estimate(film).verdict == "failed"

"""The estimator on the real images of the shared data."""

import pytest

import wrist
from localizers import localizers
from xraypose import Estimator, read_ct, read_radiograph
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

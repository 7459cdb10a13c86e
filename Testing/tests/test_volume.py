import numpy as np
import pytest
from numpy.testing import assert_allclose

from xraypose import InputError, Volume

# i runs to the patient's left, j down, and k forwards.
AFFINE = np.array([[-2.0, 0, 0, 100], [0, 0, 5, 200], [0, -3, 0, 300], [0, 0, 0, 1]])


@pytest.fixture
def volume():
    voxels = np.zeros((4, 5, 6))
    voxels[3, 2, 1] = 1
    return Volume(voxels, AFFINE)


def test_a_volume_knows_where_it_is(volume):
    assert volume.size.tolist() == [6, 5, 4]
    assert_allclose(volume.spacing, (2, 3, 5))
    assert_allclose(volume.centre, (95, 207.5, 294))
    assert_allclose(volume.corners.min(axis=0), (89, 197.5, 286.5))
    assert_allclose(volume.corners.max(axis=0), (101, 217.5, 301.5))
    assert volume.contains((100.9, 200, 300))
    assert not volume.contains((101.1, 200, 300))


def test_cropping_leaves_voxels_where_they_were(volume):
    cropped = volume.cropped(np.array([1, 1, 2]), np.array([4, 5, 4]))
    assert cropped.size.tolist() == [3, 4, 2]
    for each in (volume, cropped):
        assert_allclose(each.points_above(0.5), [(98, 215, 294)])


@pytest.mark.parametrize(
    ("shape", "affine", "cause"),
    [
        ((5, 5), AFFINE, "3D"),
        ((1, 5, 5), AFFINE, "3D"),
        ((5, 5, 5), np.diag([1, 1, 0, 1]), "invertible"),
        ((5, 5, 5), np.eye(3), "4x4"),
        ((5, 5, 5), AFFINE * np.nan, "finite"),
    ],
)
def test_what_is_no_volume_is_refused(shape, affine, cause):
    with pytest.raises(InputError, match=cause):
        Volume(np.zeros(shape), affine)

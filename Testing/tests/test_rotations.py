"""C-arm angles, samplers and the measures of error."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from xraypose import Camera, InputError
from xraypose.geometry.metrics import geodesic_degrees, projected_error, spatial_error
from xraypose.geometry.rotations import c_arm_from_rotation, named_view, rotation_along, rotation_from_c_arm
from xraypose.geometry.samplers import even_directions, even_rotations

turns, tilts = st.floats(-179, 179), st.floats(-89, 89)


@given(turns, tilts, turns)
def test_c_arm_angles_are_the_longitude_and_latitude_of_the_detector(primary, secondary, roll):
    """DICOM PS3.3 C.8.7.5.1.2: zero is in front of the chest; +90 is the patient's left, and the head."""
    a, b = np.radians([primary, secondary])
    left, anterior, head = np.array([[-1, 0, 0], [0, 1, 0], [0, 0, 1]])
    detector = np.cos(b) * (np.cos(a) * anterior + np.sin(a) * left) + np.sin(b) * head
    camera = Camera.from_c_arm(primary, secondary, roll, isocentre=(1, 2, 3), sod=700)
    assert_allclose(camera.source, (1, 2, 3) - 700 * detector, atol=1e-9)
    assert_allclose(camera.c_arm_angles, (primary, secondary, roll), atol=1e-6)


@given(turns, tilts)
def test_without_roll_the_head_is_straight_up(primary, secondary):
    camera = Camera.from_c_arm(primary, secondary, isocentre=(0, 0, 0), principal_point=(0, 0))
    column, row = camera.project((0, 0, 50))
    assert column == pytest.approx(0, abs=1e-9)
    assert row < 0


def test_roll_is_right_handed_about_the_beam():
    upright, rolled = (Camera.from_c_arm(40, 10, roll, isocentre=(0, 0, 0)) for roll in (0, 90))
    assert_allclose(rolled.rotation[0], upright.rotation[1], atol=1e-12)


@pytest.mark.parametrize("secondary", [-90, 90])
def test_a_beam_along_the_body_has_angles_and_no_warning(secondary, recwarn):
    rotation = rotation_from_c_arm((30, secondary, 20))
    assert rotation_from_c_arm(c_arm_from_rotation(rotation)).approx_equal(rotation)
    assert not recwarn


def test_view_names_ignore_case_and_a_wrong_one_lists_the_choices():
    assert named_view("Left Lateral") == named_view("left-lateral")
    with pytest.raises(InputError, match=r"'side'.*left-lateral"):
        named_view("side")


def test_a_rotation_along_a_direction_looks_that_way():
    directions = np.vstack([even_directions(50), np.eye(3), -np.eye(3)])
    assert_allclose(rotation_along(directions).as_matrix()[:, 2], directions, atol=1e-9)


@pytest.mark.parametrize("count", [100, 600, 5000])
def test_directions_leave_no_gap_and_no_clump(count):
    directions, cell = even_directions(count), np.sqrt(4 * np.pi / count)
    probes = Rotation.random(20_000, 0).apply((0, 0, 1))
    assert_allclose(np.linalg.norm(directions, axis=1), 1)
    assert KDTree(directions).query(probes)[0].max() < 0.8 * cell
    assert KDTree(directions).query(directions, 2)[0][:, 1].min() > 0.8 * cell


@pytest.mark.parametrize("count", [500, 4608])
def test_rotations_cover_more_evenly_than_random_ones(count):
    probes = Rotation.random(10_000, 0).as_quat()

    def gaps(rotations):
        return KDTree(np.vstack([rotations.as_quat(), -rotations.as_quat()])).query(probes)[0]

    even, random = gaps(even_rotations(count)), gaps(Rotation.random(count, 1))
    assert np.median(even) < 0.95 * np.median(random)
    assert even.max() < 0.8 * random.max()


def test_sampled_rotations_have_the_angles_of_the_uniform_measure():
    angles = np.sort(even_rotations(2000).magnitude())
    assert_allclose((angles - np.sin(angles)) / np.pi, np.linspace(0, 1, 2000), atol=0.01)


@given(st.floats(0, 180), st.integers(0, 1000))
def test_the_geodesic_error_is_the_full_angle(degrees, seed):
    start, axis = Rotation.random(2, seed)
    turned = Rotation.from_rotvec(axis.apply((degrees, 0, 0)), degrees=True) * start
    assert geodesic_degrees(start.as_matrix(), turned.as_matrix()) == pytest.approx(degrees, abs=1e-4)


@pytest.mark.parametrize(("shift", "on_detector", "in_3d"), [((3, 0, 4), 10, 5), ((0, 7, 0), 0, 7)])
def test_a_shift_across_the_beam_is_magnified_and_one_along_it_is_hidden(shift, on_detector, in_3d):
    geometry = {"sod": 500, "sdd": 1000, "pixel_spacing": (0.5, 0.8)}
    truth, estimate = (Camera.from_view("AP", isocentre=aim, **geometry) for aim in ((0, 0, 0), shift))
    assert projected_error(estimate, truth, np.zeros((1, 3))) == pytest.approx(on_detector, abs=1e-9)
    assert spatial_error(estimate, truth, np.zeros((1, 3))) == pytest.approx(in_3d)

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from xraypose import Camera, InputError
from xraypose.geometry.volume import transform_points

DETECTOR = {"image_size": (300, 200), "pixel_spacing": (0.5, 0.8), "principal_point": (120.0, 90.0)}
# 20 mm to the patient's left of the beam, 16 mm above it, and magnified twice by `ap_camera`.
POINT = np.array([-10.0, 20.0, 46.0])


def ap_camera(mirrored=False):
    return Camera.from_view("AP", isocentre=(10, 20, 30), sod=500, sdd=1000, mirrored=mirrored, **DETECTOR)


@st.composite
def cameras(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    return Camera.from_pose(
        Rotation.from_quat(rng.normal(size=4)),
        rng.uniform(-2000, 2000, 3),
        sdd=draw(st.floats(100, 3000)),
        image_size=(draw(st.integers(1, 4000)), draw(st.integers(1, 4000))),
        pixel_spacing=(draw(st.floats(0.05, 5)), draw(st.floats(0.05, 5))),
        principal_point=tuple(rng.uniform(-500, 4000, 2)),
        mirrored=draw(st.booleans()),
    )


@pytest.mark.parametrize(("mirrored", "pixel"), [(False, (200, 50)), (True, (40, 50))])
def test_a_known_point_on_a_non_square_off_centre_detector(mirrored, pixel):
    camera = ap_camera(mirrored)
    assert_allclose(camera.project(POINT), pixel)
    assert_allclose(camera.projection @ [*POINT, 1], np.multiply([*pixel, 1], 500))
    assert_allclose(camera.source, (10, 520, 30))
    assert_allclose(camera.rotation, [[-1, 0, 0], [0, 0, -1], [0, -1, 0]], atol=1e-12)
    assert camera.mirrored is mirrored


@pytest.mark.parametrize(
    ("mirrored", "pixel", "source_z"), [(False, (200, 50), -1000), (True, (40, 50), 1000)]
)
def test_the_radiograph_frame_is_rigid_and_holds_pixels_at_their_spacing(mirrored, pixel, source_z):
    camera = ap_camera(mirrored)
    shadow, source = transform_points(camera.radiograph_from_ras, [2 * POINT - camera.source, camera.source])
    assert_allclose(shadow, (pixel[0] * 0.5, pixel[1] * 0.8, 0), atol=1e-9)
    assert_allclose(source, (60, 72, source_z))
    assert np.linalg.det(camera.radiograph_from_ras) == pytest.approx(1)


def test_the_principal_point_defaults_to_the_middle_with_centres_at_integers():
    assert Camera.from_view("PA", isocentre=(0, 0, 0), image_size=(4, 7)).principal_point == (1.5, 3.0)


def test_quaternions_put_the_scalar_last():
    camera = Camera.from_pose([[0, -1, 0], [1, 0, 0], [0, 0, 1]], (0, 0, 0), sdd=1000, **DETECTOR)
    assert_allclose(camera.quaternion, (0, 0, 0.5**0.5, 0.5**0.5))
    assert_allclose(camera.orientation.as_rotvec(degrees=True), (0, 0, 90))


def test_a_camera_sees_only_what_is_in_front_and_on_the_detector():
    camera = ap_camera()
    behind = 2 * camera.source - POINT
    # The last column's outer edge, 299.5, is 44.875 mm from the beam at this depth.
    points = [POINT, behind, (10 - 44.8, 20, 30), (10 - 44.9, 20, 30)]
    assert camera.sees(points).tolist() == [True, False, True, False]


def test_resizing_keeps_the_field_of_view():
    smaller = ap_camera().resized((100, 100))
    assert_allclose(smaller.project(POINT), (200.5 / 3 - 0.5, 50.5 / 2 - 0.5))
    assert smaller.pixel_spacing == pytest.approx((1.5, 1.6))
    assert smaller.sdd == pytest.approx(1000)


@given(cameras(), st.floats(-9, 9), st.sampled_from([-1, 1]))
def test_a_matrix_of_any_scale_or_sign_gives_the_same_camera(camera, exponent, sign):
    arguments = (camera.projection * sign * 10**exponent, camera.image_size, camera.pixel_spacing)
    told_the_mirror = Camera.from_projection(*arguments, mirrored=camera.mirrored)
    turned_to_the_patient = Camera.from_projection(*arguments).facing(
        camera.source + 500 * camera.rotation[2]
    )
    for found in (told_the_mirror, turned_to_the_patient):
        assert_allclose(found.rotation, camera.rotation, atol=1e-7)
        assert_allclose(found.source, camera.source, atol=1e-5)
        assert_allclose(found.intrinsics, camera.intrinsics, atol=1e-5)


@given(cameras())
def test_a_pixels_ray_projects_to_that_pixel(camera):
    point = camera.source + 300 * camera.ray_from_pixel @ (17, 41, 1)
    assert_allclose(camera.project(point), (17, 41), atol=1e-5)
    assert camera.depth(point) == pytest.approx(300)


def test_a_skewed_matrix_keeps_its_projection():
    matrix = np.array([[1, 0.1, 0], [0, 1, 0], [0, 0, 1]]) @ ap_camera().projection
    assert_allclose(Camera.from_projection(matrix, (300, 200), (0.5, 0.8)).project(POINT), (205, 50))


def test_a_camera_does_not_change_with_the_arrays_it_was_made_from():
    source = np.zeros(3)
    camera = Camera.from_pose(np.eye(3), source, sdd=1000, **DETECTOR)
    source[0] = 5
    assert camera.source[0] == 0
    with pytest.raises(ValueError, match="read-only"):
        camera.source[0] = 5


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"sdd": 0}, "sdd"),
        ({"sod": -1}, "sod"),
        ({"sdd": float("nan")}, "sdd"),
        ({"pixel_spacing": (1, -1)}, "pixel_spacing"),
        ({"pixel_spacing": 1}, "pixel_spacing"),
        ({"image_size": (0, 10)}, "image_size"),
        ({"image_size": (10.5, 10)}, "image_size"),
        ({"image_size": (10**6, 10)}, "image_size"),
        ({"isocentre": (0, 0)}, "isocentre"),
        ({"principal_point": ("a", 0)}, "principal_point"),
    ],
)
def test_impossible_geometry_is_refused_by_name(change, cause):
    with pytest.raises(InputError, match=cause):
        Camera.from_view("AP", **({"isocentre": (0, 0, 0)} | change))


@pytest.mark.parametrize(
    "matrix", [np.zeros((3, 4)), np.eye(4), np.full((3, 4), np.inf), np.eye(4)[[0, 1, 3]]]
)
def test_a_matrix_that_is_no_pinhole_is_refused(matrix):
    with pytest.raises(InputError, match="projection"):
        Camera.from_projection(matrix, (10, 10), (1, 1))


@pytest.mark.parametrize("matrix", [np.diag([-1, 1, 1]), 2 * np.eye(3)])
def test_a_reflection_or_a_scaling_is_no_rotation(matrix):
    with pytest.raises(InputError, match="rotation"):
        replace(ap_camera(), rotation=matrix)

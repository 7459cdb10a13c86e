"""Modes, crops and retrieval distances: the geometry around a classifier, with no network."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

from xraypose import Camera, Radiograph
from xraypose.estimate.classify.class_tree import ClassTree
from xraypose.estimate.classify.crops import Crop, Cropper, sharpened
from xraypose.estimate.classify.modes import OPPOSITE, strongest_modes
from xraypose.estimate.classify.retrieve import viewpoint_distance
from xraypose.geometry.rotations import rotation_from_c_arm
from xraypose.geometry.samplers import even_rotations

GRID = even_rotations(4608)


def bump(centre, width=9):
    weights = np.exp(-((np.degrees((GRID * centre.inv()).magnitude()) / width) ** 2) / 2)
    return weights / weights.sum()


def degrees_between(quaternion, rotation):
    return np.degrees((Rotation.from_quat(quaternion) * rotation.inv()).magnitude())


def view(*angles):
    return rotation_from_c_arm(np.array(angles, float)).as_matrix()


@settings(max_examples=20)
@given(st.integers(0, 10**6))
def test_a_mode_is_found_far_more_finely_than_the_grid(seed):
    truth = Rotation.from_quat(np.random.default_rng(seed).normal(size=4))
    ((quaternion, weight),) = strongest_modes(GRID.as_quat(), bump(truth), 30, 5)
    assert degrees_between(quaternion, truth) < 1.5  # the nearest class is typically 7 degrees off
    assert weight == pytest.approx(1, abs=0.01)


@settings(max_examples=20)
@given(st.integers(0, 10**6))
def test_the_nearest_class_is_the_least_turn_away_whatever_the_sign(seed):
    quaternion = Rotation.from_quat(np.random.default_rng(seed).normal(size=4)).as_quat()
    nearest = ClassTree(GRID.as_quat()).nearest(np.array([quaternion, -quaternion]))
    assert nearest.tolist() == [degrees_between(quaternion, GRID).argmin()] * 2


def test_modes_are_distinct_and_ranked_by_their_whole_probability():
    sharp, broad = Rotation.from_euler("x", 180, degrees=True), Rotation.from_euler("y", 20, degrees=True)
    modes = strongest_modes(GRID.as_quat(), 0.4 * bump(sharp, 8) + 0.6 * bump(broad, 11), 30, 5)
    assert [weight for _, weight in modes] == pytest.approx([0.6, 0.4], abs=0.02)
    assert degrees_between(modes[0][0], broad) < 1.5
    assert degrees_between(modes[1][0], sharp) < 1.5


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("crop", [Crop(), Crop(0.8, 0.05, -0.03, 70), Crop(1.1, -0.04, 0.04, -150)])
def test_a_crop_shows_a_bead_where_its_turned_camera_would(crop, mirrored):
    size, spacing, principal_point, bead = (400, 200), (0.7, 1.1), (180, 110), np.array([30, -22, 800])
    camera = Camera.from_pose(
        np.eye(3),
        np.zeros(3),
        sdd=1000,
        image_size=size,
        pixel_spacing=spacing,
        principal_point=principal_point,
        mirrored=mirrored,
    )
    column, row = camera.project(bead)
    rows, columns = np.indices(size[::-1])
    pixels = np.exp(-(((columns - column) * 0.7) ** 2 + ((rows - row) * 1.1) ** 2) / 200)
    cropper = Cropper(Radiograph(pixels, spacing, 1000, principal_point=principal_point), 64, mirrored)
    turned = Camera.from_pose(
        cropper.camera_from_crops([crop])[0].inv(),
        np.zeros(3),
        sdd=1000,
        image_size=(64, 64),
        pixel_spacing=(280 * crop.side / 64,) * 2,
    )
    seen = ndimage.center_of_mass(cropper.images([crop])[0, 0])[::-1]
    assert seen == pytest.approx(turned.project(bead), abs=0.15)


def test_sharpening_steepens_an_edge_in_place_and_touches_nothing_else():
    images = np.full((2, 1, 16, 16), 0.4, np.float32)
    images[0, 0, :, 8:] = 0.6
    change = sharpened(images) - images
    assert (change[0, 0, :, 8] > 0.03).all()
    assert change[0] == pytest.approx(-change[0, ..., ::-1], abs=1e-6)
    assert np.abs(change[0, ..., :5]).max() < 1e-6
    assert np.abs(change[1]).max() < 1e-6


def test_the_opposite_of_ap_is_pa():
    assert OPPOSITE @ view(180, 0, 0) == pytest.approx(view(0, 0, 0))


@pytest.mark.parametrize(
    ("angles", "mirror", "roll", "degrees"),
    [
        ((160, 0, 0), False, True, 20),
        ((0, 0, 0), False, True, 180),
        ((10, 0, 0), True, True, 10),
        ((180, 0, 70), True, True, 70),
        ((180, 15, 70), True, False, 15),
        ((90, 0, 0), True, True, 90),
    ],
)
def test_distance_from_ap(angles, mirror, roll, degrees):
    distance = viewpoint_distance(view(*angles), view(180, 0, 0), mirror=mirror, roll=roll)
    assert distance == pytest.approx(degrees, abs=1e-4)

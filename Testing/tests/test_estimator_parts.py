"""The estimator's parts, each against an answer found another way."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, signal

from exact_rays import exact_projection, rms_of_peak
from phantoms import CENTRE, blobs, centroid, torso_on, volume_of
from xraypose import Camera, Radiograph, Renderer, Volume
from xraypose.estimate.candidate import Candidate
from xraypose.estimate.correlator import Correlator
from xraypose.estimate.features import blur, gradients
from xraypose.estimate.field import exposed_field
from xraypose.estimate.matching import Match
from xraypose.estimate.metal import without_metal
from xraypose.estimate.scan_extent import cut_planes
from xraypose.estimate.structure import Structure
from xraypose.estimate.target import Target
from xraypose.estimate.view import views_of
from xraypose.render.attenuation import attenuation
from xraypose.render.pyramid import area_weights
from xraypose.render.tissue_motion import with_tissue_motion


@given(st.integers(1, 5), st.integers(1, 6), st.integers(0, 99))
def test_the_correlator_gives_the_direct_sums(half, reach, seed):
    rng = np.random.default_rng(seed)
    templates = rng.normal(size=(3, 2 * half + 1, 2 * half + 1)).astype(np.float32)
    correlate = Correlator(templates, reach, image_radius=half + reach)
    image = rng.normal(size=(correlate.image_side,) * 2).astype(np.float32)
    direct = [signal.correlate2d(image, template, "valid") for template in templates]
    assert pytest.approx(np.array(direct), abs=1e-3) == correlate(image).T


@given(st.integers(20, 200), st.floats(0.1, 0.9))
def test_averaging_keeps_a_slope_straight(old, share):
    new = max(6, round(old * share))
    averaged = area_weights(old, new) @ (np.arange(old) + 0.5)
    assert averaged[1:-1] == pytest.approx(((np.arange(new) + 0.5) * old / new)[1:-1], abs=1e-3)


@pytest.mark.parametrize(("mirrored", "table_axis"), [(False, None), (True, None), (False, 1)])
def test_the_jacobian_points_at_the_true_pose(mirrored, table_axis):
    places = np.random.default_rng(0).uniform(-45, 45, (60, 3))
    ct = volume_of(lambda offsets: blobs(offsets, places, 5), 2 * np.eye(3), (64, 64, 64))
    geometry = {
        "sod": 400,
        "sdd": 400,
        "image_size": (64, 64),
        "pixel_spacing": (2.5, 2.5),
        "mirrored": mirrored,
    }
    truth = replace(Camera.from_c_arm(20, isocentre=CENTRE, **geometry), table_axis=table_axis)
    level = Target(Radiograph(Renderer(ct).render(truth), truth.pixel_spacing, truth.sdd)).level(2.5)
    ((_, (view,)),) = views_of([Candidate((truth,), (1,))], Structure(ct, "scipy"), [level])

    def step_from(offset):
        match = Match(view.moved(offset[None]))
        hessian, weighted, residual = match.normal_equations(6, weighs_agreement=False)
        return np.linalg.solve(hessian[0], (weighted[0] * residual).sum(axis=(1, 2)))

    sizes = np.array([0.02, 0.02, 0.015, 0.0015, 0.0015, 0.015])
    steps = np.array([(step_from(offset) - step_from(-offset)) / 2 / sizes for offset in np.diag(sizes)])
    assert steps == pytest.approx(-np.eye(6), abs=0.35)


@pytest.mark.parametrize("grid", ["plain", "sagittal", "oblique and left-handed"])
@pytest.mark.parametrize("roll", [0, 90])
def test_each_line_of_a_localizer_is_a_pinholes_middle_line(grid, roll):
    ct, axis = torso_on(grid), int(roll == 0)
    geometry = {
        "sod": 300,
        "sdd": 300,
        "image_size": (61, 61),
        "pixel_spacing": (3, 3),
        "mirrored": bool(roll),
    }
    pinhole = Camera.from_c_arm(35, 0, roll, isocentre=CENTRE, **geometry)
    image = np.moveaxis(Renderer(ct).render(replace(pinhole, table_axis=axis)), 1 - axis, 0)
    lines, exact = [12, 22, 30, 45], []
    for line in lines:
        offset = (line - 30) * 3 * pinhole.rotation[axis] * np.sign(pinhole.intrinsics[axis, axis])
        moved = replace(pinhole, source=pinhole.source + offset)
        whole = exact_projection(attenuation(ct.voxels), ct.ras_from_ijk, moved.projection, moved.image_size)
        exact.append(whole.take(30, axis=1 - axis))
    assert rms_of_peak(image[lines], np.array(exact)) < 0.015


def test_a_localizer_projects_a_point_where_it_renders_it():
    place = np.array([25.0, 40, -35])
    ct = volume_of(lambda offsets: blobs(offsets, [place], 3), 2 * np.eye(3), (60, 60, 60))
    pinhole = Camera.from_view("AP", isocentre=CENTRE, sod=500, sdd=500, image_size=(101, 101))
    camera = replace(pinhole, table_axis=1)
    expected = (50 - 25 * 500 / 460, 50 + 35)
    assert camera.project(CENTRE + place) == pytest.approx(expected)
    assert centroid(Renderer(ct).render(camera)) == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("border", [0.0, 1.0])
@pytest.mark.parametrize("shape", ["round", "turned"])
def test_the_exposed_field_is_found_past_noise_and_text(border, shape):
    rng, (y, x) = np.random.default_rng(0), np.indices((256, 256)) - 125.0
    inside = (
        np.hypot(x, y) < 105
        if shape == "round"
        else (abs(0.96 * x + 0.28 * y) < 85) & (abs(0.96 * y - 0.28 * x) < 70)
    )
    image = np.where(inside, 0.5 + 0.15 * np.sin(x / 9) * np.cos(y / 13), border) + rng.normal(
        0, 0.01, x.shape
    )
    image[4:14, 5:45:4] = 1 - border
    found = exposed_field(image.astype(np.float32))
    assert not found[~inside].any()
    assert found[inside].mean() > 0.9


@pytest.mark.parametrize("negative", [False, True])
def test_a_clipped_blade_is_found_though_a_halo_hides_its_step(negative):
    y, x = np.indices((256, 256)) - 125.0
    depth = np.minimum(95 - abs(0.96 * x + 0.28 * y), 80 - abs(0.96 * y - 0.28 * x))
    image = np.where(
        depth > 0, (0.8 + 0.15 * np.sin(x / 9) * np.cos(y / 13)) * (0.03 + depth / 25).clip(0, 1), 0
    )
    found = exposed_field((1 - image if negative else image).astype(np.float32))
    assert not found[depth < 1].any()
    assert found[depth > 7].all()


@given(st.integers(1, 260), st.integers(1, 260), st.floats(0.4, 12))
def test_filters_in_bands_equal_whole_ones(rows, columns, sigma):
    images = np.random.default_rng(0).random((2, rows, columns), np.float32)
    expected = ndimage.gaussian_filter(images, sigma, mode="constant", axes=(1, 2))
    assert np.abs(blur(images, sigma) - expected).max() < 1e-3
    y, x = np.indices((rows, columns), np.float32)
    assert np.abs(np.subtract(gradients(2 * x - 3 * y), [[[2]], [[-3]]])[:, 3:-3, 3:-3]).max(initial=0) < 1e-3


def test_a_tool_is_not_taken_for_a_collimator():
    y, x = np.indices((256, 256))
    image = 0.05 + 0.45 * x / 256 + 0.05 * np.sin(x / 15) * np.cos(y / 17)
    image[100:116, :150] = 1
    assert exposed_field(image.astype(np.float32)).all()


@pytest.mark.parametrize("negative", [False, True])
def test_metal_is_painted_out_and_broad_clipped_anatomy_stays(negative):
    y, x = np.indices((300, 300))
    anatomy = (0.4 + 0.1 * np.sin(x / 40) + np.exp(-((x - 230) ** 2 + (y - 70) ** 2) / 2500)).clip(0, 1)
    image = np.where((np.abs(x + y - 200) < 6) | (np.hypot(x - 150, y - 240) < 5), 1, anatomy)
    image, anatomy = ((1 - each if negative else each).astype(np.float32) for each in (image, anatomy))
    assert without_metal(image, np.ones_like(image)) == pytest.approx(anatomy, abs=0.08)


def test_skin_is_not_taken_for_a_collimator():
    x = np.indices((256, 256))[1] - 128.0
    assert exposed_field(np.sqrt(np.maximum(90**2 - x**2, 0)).astype(np.float32)).all()


def test_a_tilted_slab_has_two_cuts_and_a_ball_has_none():
    offsets, normal = np.moveaxis(np.indices((60, 60, 60))[::-1], 0, -1) - 29.5, np.array([0, 0.6, 0.8])
    ball, grid = np.linalg.norm(offsets, axis=-1) < 27, np.diag([4.0, 4, 4, 1])
    assert len(cut_planes(Volume(ball, grid))) == 0
    planes = cut_planes(Volume(ball & (np.abs(offsets @ normal) < 10), grid))
    assert sorted(planes[:, :3] @ normal) == pytest.approx([-1, 1], abs=0.01)


def test_tissue_moves_and_bone_stays():
    places = np.array([[-60.0, 0, 0], [60, 0, 0]])
    ct = volume_of(
        lambda offsets: 2.5 * blobs(offsets, places[:1], 6) + blobs(offsets, places[1:], 5) + 2500,
        2 * np.eye(3),
        (100, 40, 40),
    )
    moved = with_tissue_motion(ct, 6, np.random.default_rng(1))

    def travel(half):
        before, after = (np.argwhere(volume.voxels[..., half] > -300).mean(axis=0) for volume in (ct, moved))
        return 2 * np.linalg.norm(after - before)

    assert travel(slice(0, 50)) < 1
    assert 2 < travel(slice(50, 100)) <= 6.5

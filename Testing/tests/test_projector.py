"""Batches of views, and the warp, in each back end."""

import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import ndimage

from exact_rays import exact_projection, rms_of_peak
from phantoms import CENTRE, blobs, torso_on, volume_of
from xraypose import Camera, InputError, Volume
from xraypose.geometry.projections import Projections
from xraypose.render.attenuation import attenuation
from xraypose.render.kernel import default_backend
from xraypose.render.projector import Projector
from xraypose.render.warping import warp_many

DETECTOR = {"image_size": (50, 37), "pixel_spacing": (5.0, 6.0), "principal_point": (22.0, 20.0)}


@pytest.fixture(params=["scipy", "numba", pytest.param("torch", marks=pytest.mark.full)])
def backend(request):
    pytest.importorskip(request.param)
    return request.param


def projector_of(ct, backend):
    return Projector(Volume(attenuation(ct.voxels), ct.ras_from_ijk), backend)


def mixed_cameras(table_axis):
    """From every side, near and far, inside, looking past and looking away."""
    views = [
        (0, 0, 0),
        (90, 0, 0),
        (200, 0, 0),
        (10, 0, 0),
        (20, 80, 5),
        (45, 35, 10),
        (-90, 0, 0),
        (0, 0, 0),
        (0, 0, 0),
    ]
    distances = [
        (750, 1000),
        (300, 400),
        (30, 150),
        (72, 60),
        (750, 1000),
        (160, 200),
        (500, 1500),
        (750, 1000),
        (750, 1000),
    ]
    aims = [(0, 0, 0)] * 7 + [(900, 0, 0), (0, 1500, 0)]
    cameras = [
        Camera.from_c_arm(*view, isocentre=CENTRE + aim, sod=sod, sdd=sdd, mirrored=n % 2 == 1, **DETECTOR)
        for n, (view, (sod, sdd), aim) in enumerate(zip(views, distances, aims, strict=True))
    ]
    return [replace(camera, table_axis=table_axis) for camera in cameras]


@pytest.mark.parametrize(("table_axis", "smooth"), [(None, True), (None, False), (1, True)])
def test_a_batch_shows_what_scipy_draws_one_view_at_a_time(table_axis, smooth, backend):
    ct = volume_of(
        lambda offsets: np.random.default_rng(0).uniform(-1000, 500, offsets.shape[:3]),
        np.diag([4.0, 5, 7]),
        (35, 26, 19),
    )
    cameras, options = mixed_cameras(table_axis), {"with_nearness": True, "smooth": smooth}
    images = projector_of(ct, backend).project_many(Projections.of(cameras), **options)
    assert (images.dtype, images.shape) == (np.float32, (len(cameras), 2, 37, 50))
    assert images[:7].any(axis=(2, 3)).all()
    assert not images[7:].any()
    for image, camera in zip(images, cameras, strict=True):
        for channel, expected in zip(
            image, projector_of(ct, "scipy").project(camera, **options), strict=True
        ):
            assert_allclose(channel, expected, atol=2e-3 * expected.max())


@settings(max_examples=40)
@given(st.tuples(*[st.sampled_from([2, 3, 15, 16, 17, 33])] * 3), st.integers(0, 2**16), st.booleans())
def test_numba_agrees_with_scipy_whatever_the_vectors_leave_over(size, seed, smooth):
    pytest.importorskip("numba")
    rng = np.random.default_rng(seed)
    ct = volume_of(lambda offsets: rng.uniform(-1000, 0, size[::-1]), np.diag(100 / np.array(size)), size)
    camera = Camera.from_c_arm(
        *rng.uniform(-180, 180, 3), isocentre=CENTRE, sod=rng.uniform(1, 600), sdd=600, **DETECTOR
    )
    ours, theirs = (
        projector_of(ct, backend).project(camera, smooth=smooth) for backend in ("numba", "scipy")
    )
    assert_allclose(ours, theirs, atol=1e-3 * theirs.max())


def test_skewed_pixels_keep_their_rays_lengths(backend):
    ct, camera = torso_on("plain"), Camera.from_c_arm(20, 10, isocentre=CENTRE, sod=150, sdd=250, **DETECTOR)
    camera = replace(camera, intrinsics=camera.intrinsics + np.array([[0, 25, 0], [0, 0, 0], [0, 0, 0]]))
    exact = exact_projection(attenuation(ct.voxels), ct.ras_from_ijk, camera.projection, camera.image_size, 2)
    assert rms_of_peak(projector_of(ct, backend).project(camera)[0, ::2, ::2], exact) < 0.005


@pytest.mark.parametrize("table_axis", [None, 1])
def test_nearness_is_the_integral_over_a_beads_depth(table_axis, backend):
    place = np.array([15.0, 40, -10])
    ct = volume_of(lambda offsets: blobs(offsets, [place], 4), 2 * np.eye(3), (40, 60, 30))
    camera = Camera.from_c_arm(25, isocentre=CENTRE, sod=200, sdd=300, image_size=(120, 120))
    plain, near = projector_of(ct, backend).project(
        replace(camera, table_axis=table_axis), with_nearness=True
    )
    assert plain.max() / near.max() == pytest.approx(camera.depth(CENTRE + place), rel=0.003)


def test_work_shared_among_threads_adds_up_to_the_same(backend, monkeypatch):
    projector, projections = projector_of(torso_on("oblique"), backend), Projections.of(mixed_cameras(None))
    expected = projector.project_many(projections)
    monkeypatch.setattr("xraypose.render.slices._SAMPLES_WORTH_A_THREAD", 1000)
    monkeypatch.setattr("xraypose.threads.CORES", 3)
    assert_allclose(projector.project_many(projections), expected, atol=1e-4)
    assert_allclose(projector.project(mixed_cameras(None)[0]), expected[0], atol=1e-4)


@pytest.mark.parametrize("table_axis", [None, 1])
def test_several_threads_may_be_the_first_to_use_a_projector(table_axis, backend):
    ct, projections = torso_on("plain"), Projections.of(mixed_cameras(table_axis)[:4])
    expected, shared = projector_of(ct, backend).project_many(projections), projector_of(ct, backend)
    with ThreadPoolExecutor(4) as threads:
        for images in threads.map(shared.project_many, [projections] * 4):
            assert_allclose(images, expected, atol=1e-4)


def test_numba_compiles_where_it_has_nowhere_to_keep_the_result():
    pytest.importorskip("numba")
    from xraypose.render.compiling import compiled

    # numba refuses to cache a function without a file just as it does one in a read-only folder.
    assert compiled(eval("lambda x: 2 * x"))(4) == 8


def test_a_numba_that_does_not_load_is_passed_over(tmp_path, monkeypatch):
    (tmp_path / "numba.py").write_text("raise ImportError('Numba needs an older NumPy')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "numba", raising=False)
    assert default_backend.__wrapped__() == "scipy"


def test_batches_that_make_no_sense_are_refused():
    camera, projector = mixed_cameras(None)[0], projector_of(torso_on("plain"), "scipy")
    for cameras in ([], [camera, camera.resized((9, 9))], [camera, replace(camera, table_axis=0)]):
        with pytest.raises(InputError, match="one image size"):
            Projections.of(cameras)
    for value in (np.nan, 1e45):
        with pytest.raises(InputError, match="finite"):
            projector.project_many(Projections.of([camera])._replace(sources=np.full((1, 3), value)))
    with pytest.raises(InputError, match="pixel spacing"):
        projector.project_many(Projections.of([camera])._replace(table_axis=1, pixel_spacing=None))


@pytest.mark.parametrize("shape", [(13, 17), (3, 13, 17), (1, 17)])
def test_warping_is_bilinear_and_zero_outside(shape, backend):
    rng = np.random.default_rng(0)
    images = rng.random(shape)
    old_from_new = np.eye(3) + rng.normal(size=(3, 3, 3)) * [[0.2, 0.2, 2], [0.2, 0.2, 2], [0.01, 0.01, 0]]
    old_from_new[2] *= -1
    warped = warp_many(images, old_from_new, (21, 15), backend)
    assert not warped[2].any()
    rows, columns = np.indices((15, 21))
    for image, matrix, result in zip(
        np.broadcast_to(images, (3, *shape[-2:])), old_from_new[:2], warped, strict=False
    ):
        x, y, scale = np.tensordot(matrix, [columns, rows, 1 + 0 * rows], 1)
        inside = (np.abs(x / scale - (shape[-1] - 1) / 2) < shape[-1] / 2) & (
            np.abs(y / scale - (shape[-2] - 1) / 2) < shape[-2] / 2
        )
        expected = ndimage.map_coordinates(image, [y / scale, x / scale], order=1, mode="nearest")
        assert_allclose(result, expected * inside, atol=1e-5)

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import plastimatch_peer
from exact_rays import exact_projection, rms_of_peak
from phantoms import CENTRE, GRIDS, blobs, centroid, torso_on, volume_of
from xraypose import Camera, InputError, Renderer, Volume
from xraypose.render.attenuation import attenuation

WATER = 0.0192
DETECTOR = {"image_size": (90, 70), "pixel_spacing": (2.8, 3.4), "principal_point": (40.0, 38.0)}


@pytest.fixture(scope="module", params=["scipy", "numba"])
def backend(request):
    pytest.importorskip(request.param)
    return request.param


def error_of(renderer, camera, stride=2, **options):
    ct = renderer.ct
    mu = WATER * np.maximum(1 + ct.voxels / 1000, 0)
    exact = exact_projection(mu, ct.ras_from_ijk, camera.projection, camera.image_size, stride)
    return rms_of_peak(renderer.render(camera, **options)[::stride, ::stride], exact)


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("smooth", [False, True])
def test_any_grid_from_any_side_is_within_one_percent_of_exact_rays(grid, smooth, backend):
    renderer = Renderer(torso_on(grid), backend=backend, smooth=smooth)
    for index, angles in enumerate([(0, 0, 0), (90, 0, 0), (0, 90, 0), (45, 35, 10), (-130, -50, 100)]):
        camera = Camera.from_c_arm(*angles, isocentre=CENTRE, mirrored=index % 2 == 1, **DETECTOR)
        assert error_of(renderer, camera) < 0.01, angles


@pytest.mark.parametrize("grid", ["plain", "oblique and left-handed", "anisotropic"])
@pytest.mark.parametrize(
    ("sod", "sdd"),
    [(160, 200), (80, 100), (72, 30), (30, 150), (30, 40), (0.3, 100)],
    ids=["wide", "close", "close and very wide", "inside", "inside and very wide", "at the centre"],
)
def test_wide_fans_and_near_sources(grid, sod, sdd, backend):
    renderer = Renderer(torso_on(grid), backend=backend)
    for angles in [(0, 0, 0), (50, 30, 20)]:
        camera = Camera.from_c_arm(*angles, isocentre=CENTRE, sod=sod, sdd=sdd, **DETECTOR)
        assert error_of(renderer, camera) < 0.01, angles


@settings(max_examples=15)
@given(st.floats(-180, 180), st.floats(-90, 90), st.floats(-180, 180), st.floats(200, 950))
def test_any_view_of_the_sample_is_within_one_percent(sample_renderer, primary, secondary, roll, sod):
    geometry = {"sod": sod, "image_size": (200, 160), "pixel_spacing": (2.5, 2.8)}
    camera = Camera.from_c_arm(primary, secondary, roll, isocentre=sample_renderer.ct.centre, **geometry)
    assert error_of(sample_renderer, camera, stride=7) < 0.01


@pytest.fixture(scope="module")
def sample_renderer(sample_ct, backend):
    return Renderer(sample_ct, backend=backend)


@pytest.mark.parametrize("angles", [(0, 0, 0), (130, 20, 15)])
@pytest.mark.parametrize("pixel", [1.6, 3.2])
def test_detail_is_as_strong_as_in_exact_rays(sample_renderer, angles, pixel):
    ct, geometry = sample_renderer.ct, {"image_size": (64, 64), "pixel_spacing": (pixel, pixel)}
    camera = Camera.from_c_arm(*angles, isocentre=ct.centre, **geometry)
    exact = exact_projection(attenuation(ct.voxels), ct.ras_from_ijk, camera.projection, camera.image_size)
    detail, exact_detail = (
        ndimage.laplace(image)[2:-2, 2:-2].std() for image in (sample_renderer.render(camera), exact)
    )
    assert detail == pytest.approx(exact_detail, rel=0.1)


def test_sharp_edges_do_not_ring_in_the_air(backend):
    ct = volume_of(
        lambda offsets: 2000 * (np.abs(offsets).max(axis=-1) < 20) - 1000, 4 * np.eye(3), (20, 20, 20)
    )
    image = Renderer(ct, backend=backend).render(
        Camera.from_view("AP", isocentre=CENTRE, image_size=(90, 90))
    )
    assert image.min() == 0
    assert_allclose(image[25:65, 25:65], 80 * WATER, rtol=1e-3)


@pytest.mark.parametrize("size", [(2, 2, 2), (3, 5, 2), (8, 8, 8), (40, 40, 2)])
def test_a_tiny_volume_of_water_has_its_full_thickness(size, backend):
    ct = volume_of(lambda offsets: 0 * offsets[..., 0], np.diag([3.0, 4, 5]), size)
    for view, thickness in (("AP", 4 * size[1]), ("left-lateral", 3 * size[0])):
        camera = Camera.from_view(view, isocentre=CENTRE, image_size=(33, 33), pixel_spacing=(0.5, 0.5))
        assert Renderer(ct, backend=backend).render(camera)[16, 16] == pytest.approx(WATER * thickness, 1e-3)


@pytest.mark.parametrize("size", [(24, 20, 16), (8, 8, 8)])
def test_the_outline_of_a_tiny_volume(size, backend):
    ct = volume_of(lambda offsets: 0 * offsets[..., 0], np.diag(120 / np.array(size)), size)
    for angles in [(0, 0, 0), (25, 15, 10), (45, 35, 0)]:
        camera = Camera.from_c_arm(*angles, isocentre=CENTRE, image_size=(200, 200), pixel_spacing=(1.3, 1.3))
        assert error_of(Renderer(ct, backend=backend), camera) < 0.01, angles


@pytest.mark.parametrize(
    ("view", "bead", "side"),
    [
        ("AP", (-20, 0, 15), +1),
        ("PA", (-20, 0, 15), -1),
        ("left-lateral", (0, 20, 15), +1),
        ("right-lateral", (0, 20, 15), -1),
    ],
)
def test_named_views_show_a_bead_as_seen_from_the_source(view, bead, side, backend):
    ct = volume_of(lambda offsets: blobs(offsets, [bead], 3), GRIDS["left-handed"], (40, 40, 30))
    geometry = {"sod": 500, "sdd": 1000, "image_size": (120, 90), "pixel_spacing": (1.0, 1.5)}
    camera = Camera.from_view(view, isocentre=CENTRE, principal_point=(60, 50), **geometry)
    for smooth, tolerance in ((True, 0.05), (False, 0.1)):
        image = Renderer(ct, backend=backend, smooth=smooth).render(camera)
        assert_allclose(centroid(image), (60 + side * 40, 30), atol=tolerance)


@pytest.mark.parametrize("offset", [(0, 1500, 0), (0, 850, 0), (2000, 0, 0), (0, 0, -400)])
def test_a_camera_that_looks_away_or_past_sees_nothing(offset, backend):
    camera = Camera.from_view("PA", isocentre=CENTRE + offset, **DETECTOR)
    assert_array_equal(Renderer(torso_on("plain"), backend=backend).render(camera), np.zeros((70, 90)))


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_matrix_of_either_sign_renders_the_same(mirrored):
    renderer = Renderer(torso_on("oblique"), backend="scipy")
    camera = Camera.from_c_arm(30, 10, isocentre=CENTRE, mirrored=mirrored, **DETECTOR)
    for scale in (-0.01, 7):
        bare = Camera.from_projection(scale * camera.projection, camera.image_size, camera.pixel_spacing)
        assert_allclose(renderer.render(bare), renderer.render(camera), atol=1e-3)


def test_padding_and_nan_count_as_air_and_the_ct_is_not_changed():
    ct, camera = torso_on("plain"), Camera.from_c_arm(30, isocentre=CENTRE, **DETECTOR)
    expected = Renderer(ct, backend="scipy").render(camera)
    assert expected.dtype == np.float32
    for padding in (-3024, np.nan):
        voxels = np.where(ct.voxels == -1000, np.float32(padding), ct.voxels)
        voxels.flags.writeable = False
        assert_allclose(Renderer(Volume(voxels, ct.ras_from_ijk), backend="scipy").render(camera), expected)


def test_a_preview_is_close_and_does_not_change_later_views(sample_ct, backend):
    camera = Camera.from_c_arm(30, isocentre=sample_ct.centre, image_size=(128, 128), pixel_spacing=(4, 4))
    renderer = Renderer(sample_ct, backend=backend)
    assert error_of(renderer, camera, 5, voxel_size=0) < error_of(renderer, camera, 5, voxel_size=8) < 0.03
    assert_array_equal(renderer.render(camera), Renderer(sample_ct, backend=backend).render(camera))


@pytest.mark.parametrize("voxel_size", [-1, np.nan, np.inf])
def test_a_voxel_size_that_is_no_size_is_refused(voxel_size):
    with pytest.raises(InputError, match="voxel_size"):
        Renderer(torso_on("plain")).render(Camera.from_view("AP", isocentre=CENTRE), voxel_size=voxel_size)


def test_an_unknown_back_end_is_refused():
    with pytest.raises(InputError, match=r"'cuda'.*scipy"):
        Renderer(torso_on("plain"), backend="cuda").render(Camera.from_view("AP", isocentre=CENTRE))


@pytest.mark.full
@pytest.mark.skipif(not plastimatch_peer.INSTALLED, reason="needs Plastimatch")
@pytest.mark.parametrize(
    ("angles", "mirrored"), [((180, 0, 0), False), ((55, 25, 15), False), ((-100, -40, 70), True)]
)
def test_the_sample_agrees_with_plastimatch(sample_renderer, angles, mirrored, tmp_path):
    detector = {"image_size": (240, 180), "pixel_spacing": (2.0, 2.4), "principal_point": (100.0, 105.0)}
    camera = Camera.from_c_arm(*angles, isocentre=sample_renderer.ct.centre, mirrored=mirrored, **detector)
    theirs, _ = plastimatch_peer.Plastimatch(sample_renderer.ct, tmp_path).render(camera)
    assert rms_of_peak(sample_renderer.render(camera), theirs) < 0.01


def test_a_cut_end_seen_edge_on_stays_within_one_percent(sample_ct):
    top = np.array([*sample_ct.centre[:2], sample_ct.corners[:, 2].max() + 4])
    renderer, mu = Renderer(sample_ct), attenuation(sample_ct.voxels)
    for roll in (3, 17, 29):
        camera = Camera.from_c_arm(
            140,
            0,
            roll,
            isocentre=top,
            image_size=(200, 200),
            pixel_spacing=(2.7, 2.7),
            principal_point=(99, 30),
        )
        exact = exact_projection(mu, sample_ct.ras_from_ijk, camera.projection, camera.image_size, 3)
        assert rms_of_peak(renderer.render(camera)[::3, ::3], exact) < 0.01


@pytest.mark.parametrize(("sod", "sdd", "table_axis"), [(700, 1000, None), (90, 150, None), (700, 1000, 1)])
def test_an_image_has_no_seams_between_its_bands(sample_ct, monkeypatch, sod, sdd, table_axis):
    # The second is so wide that its rays are shared out among the axes.
    geometry = {"sod": sod, "sdd": sdd, "image_size": (90, 71), "pixel_spacing": (5, 5)}
    camera = replace(
        Camera.from_c_arm(35, 20, 10, isocentre=sample_ct.centre, **geometry), table_axis=table_axis
    )
    renderer = Renderer(sample_ct)
    whole = renderer.render(camera)
    monkeypatch.setattr("xraypose.render.slices._BAND_PIXELS", 700)
    assert_allclose(renderer.render(camera), whole, atol=1e-4 * whole.max())

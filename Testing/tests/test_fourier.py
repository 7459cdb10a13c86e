from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from exact_rays import rms_of_peak
from phantoms import CENTRE, GRIDS, blobs, torso_on, volume_of
from xraypose import Camera, FourierRenderer, InputError, Renderer, Volume
from xraypose.render.additive import AdditiveRenderer

WATER = 0.0192
PLACES, SIGMA = np.array([(25.0, -10, 15), (-20, 20, -25), (0, 0, 5)]), 6.0
DETECTOR = {"image_size": (90, 71), "pixel_spacing": (2.2, 2.9), "principal_point": (40.0, 38.5)}


def blob_volume(grid):
    steps = GRIDS[grid]
    size = np.rint((125, 120, 130) / np.linalg.norm(steps, axis=0)).astype(int)
    return volume_of(lambda offsets: blobs(offsets, PLACES, SIGMA), steps, size)


def blob_shadows(camera):
    """In closed form, for a camera aimed at CENTRE from 750 of 1000 mm."""
    row, column = np.indices(camera.image_size[::-1])
    x = (column - camera.principal_point[0]) * camera.pixel_spacing[0] * (-0.75 if camera.mirrored else 0.75)
    y = (row - camera.principal_point[1]) * camera.pixel_spacing[1] * 0.75
    shadows = [
        np.exp(-((x - a) ** 2 + (y - b) ** 2) / (2 * SIGMA**2)) for a, b, _ in PLACES @ camera.rotation.T
    ]
    return WATER * SIGMA * np.sqrt(2 * np.pi) * sum(shadows)


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize(("method", "tolerance"), [(FourierRenderer, 0.003), (AdditiveRenderer, 0.006)])
def test_gaussians_on_any_grid_cast_their_known_shadows(method, tolerance, grid):
    renderer = method(blob_volume(grid))
    for index, angles in enumerate([(0, 0, 0), (90, 0, 0), (45, 35, 10), (-130, -50, 100)]):
        camera = Camera.from_c_arm(*angles, isocentre=CENTRE, mirrored=index % 2 == 1, **DETECTOR)
        image = renderer.render(camera)
        assert image.dtype == np.float32
        assert rms_of_peak(image, blob_shadows(camera)) < tolerance, angles


@pytest.fixture(scope="module")
def blob_renderer():
    return FourierRenderer(blob_volume("oblique"))


@settings(max_examples=60)
@given(
    st.tuples(st.floats(-180, 180), st.floats(-90, 90), st.floats(-180, 180)),
    st.tuples(st.integers(1, 150), st.integers(1, 150)),
    st.tuples(st.floats(0.01, 4), st.floats(0.01, 4)),
    st.tuples(st.floats(-60, 200), st.floats(-60, 200)),
)
def test_close_ups_and_off_centre_fields_have_no_wrapped_copies(blob_renderer, angles, size, spacing, centre):
    camera = Camera.from_c_arm(
        *angles, isocentre=CENTRE, image_size=size, pixel_spacing=spacing, principal_point=centre
    )
    peak = WATER * SIGMA * np.sqrt(2 * np.pi)
    assert_allclose(blob_renderer.render(camera), blob_shadows(camera), atol=0.015 * peak)


@pytest.mark.parametrize("size", [(30, 24, 21), (2, 2, 2)])
@pytest.mark.parametrize(("interpolation", "tolerance"), [("mixed", 0.01), ("sinc", 0.002)])
def test_a_view_along_an_axis_is_the_plain_sum(interpolation, tolerance, size):
    rng = np.random.default_rng(0)
    ct = volume_of(lambda offsets: rng.uniform(-1000, 500, offsets.shape[:3]), np.diag([1.5, 2, 3]), size)
    camera = Camera.from_view("PA", isocentre=CENTRE, image_size=(size[0], size[2]), pixel_spacing=(2, 4))
    plain_sum = (WATER * (1 + ct.voxels / 1000)).sum(axis=1)[::-1] * 2
    assert rms_of_peak(FourierRenderer(ct, interpolation).render(camera), plain_sum) < tolerance


@pytest.mark.parametrize("pixels", [17, 40, 90])
@pytest.mark.parametrize("roll", [0, 25])
def test_a_face_seen_edge_on_is_a_step(pixels, roll):
    block = volume_of(lambda offsets: np.zeros(offsets.shape[:3]), np.diag([2.0, 2, 5]), (40, 30, 12))
    detector = {"image_size": (pixels, pixels), "pixel_spacing": (151 / pixels,) * 2}
    camera = Camera.from_c_arm(0, 0, roll, isocentre=CENTRE, **detector)
    places = (np.indices((pixels, pixels))[::-1].transpose(1, 2, 0) - (pixels - 1) / 2) * 0.75 * 151 / pixels
    inside = (np.abs(places @ camera.rotation[:2, ::2]) < (40, 30)).all(axis=-1)
    assert_allclose(AdditiveRenderer(block).render(camera) / (60 * WATER), inside, atol=0.01)
    image = FourierRenderer(block).render(camera) / (60 * WATER)
    assert not image[~inside].any()
    assert np.sqrt(np.mean((image[inside] - 1) ** 2)) < 0.06


@pytest.fixture(scope="module", params=["mixed", "cubic"])
def both_back_ends(request):
    pytest.importorskip("numba")
    return [FourierRenderer(torso_on("sheared"), request.param, backend=name) for name in ("numba", "scipy")]


@settings(max_examples=25, deadline=None)
@given(st.tuples(*[st.sampled_from([0, 90, 180]) | st.floats(-180, 180)] * 3), st.floats(0.5, 12))
def test_the_back_ends_give_the_same_image(both_back_ends, angles, spacing):
    camera = Camera.from_c_arm(*angles, isocentre=CENTRE, image_size=(50, 41), pixel_spacing=(spacing, 3))
    assert rms_of_peak(*(renderer.render(camera) for renderer in both_back_ends)) < 2e-4


def test_an_empty_volume_gives_an_empty_image():
    air = Volume(np.full((8, 8, 8), -1000), np.eye(4))
    assert not FourierRenderer(air).render(Camera.from_c_arm(20, isocentre=air.centre)).any()


@pytest.mark.parametrize("interpolation", ["mixed", "cubic", "sinc"])
def test_the_image_holds_the_volumes_whole_mass(interpolation):
    ct = torso_on("plain")
    camera = Camera.from_c_arm(30, 20, isocentre=CENTRE, image_size=(160, 160), pixel_spacing=(2, 2))
    mass = (WATER * (1 + ct.voxels / 1000)).sum() * 2**3
    assert FourierRenderer(ct, interpolation).render(camera).sum() * 1.5**2 == pytest.approx(mass, rel=0.005)


def test_better_interpolation_and_more_padding_each_lower_the_error():
    ct, camera = torso_on("plain"), Camera.from_c_arm(30, 20, 10, isocentre=CENTRE, **DETECTOR)
    reference = AdditiveRenderer(ct).render(camera)

    def error(*choices):
        return rms_of_peak(FourierRenderer(ct, *choices).render(camera), reference)

    assert error("nearest", 1.5) > error("cubic", 1.5) > error("sinc", 1.5)
    assert error("linear", 1) > error("linear", 2) > error("linear", 3) > error("cubic", 3)


@pytest.fixture(scope="module")
def sample_renderers(sample_ct):
    return FourierRenderer(sample_ct), AdditiveRenderer(sample_ct)


@pytest.mark.parametrize(
    ("angles", "pixels"),
    [((180, 0, 0), 128), ((90, 0, 0), 100), ((0, 90, 0), 64), ((40, 3, 0), 64), ((140, 25, 30), 200)],
)
def test_the_defaults_match_additive_projection_on_a_real_ct(sample_ct, sample_renderers, angles, pixels):
    detector = {"image_size": (pixels, pixels), "pixel_spacing": (530 / pixels,) * 2}
    camera = Camera.from_c_arm(*angles, isocentre=sample_ct.centre, **detector)
    assert rms_of_peak(*(renderer.render(camera) for renderer in sample_renderers)) < 0.01


def test_it_is_the_cone_beam_from_far_away_even_from_a_negated_matrix():
    ct = torso_on("sheared")
    camera = Camera.from_c_arm(60, 20, isocentre=CENTRE + 10, sod=30_000, sdd=40_000, **DETECTOR)
    bare = Camera.from_projection(-camera.projection, camera.image_size, camera.pixel_spacing)
    assert rms_of_peak(FourierRenderer(ct).render(bare), Renderer(ct, backend="scipy").render(camera)) < 0.01


def test_a_ct_that_is_a_speck_on_the_image_stays_in_its_place(blob_renderer):
    camera = Camera.from_view("AP", isocentre=CENTRE, image_size=(2001, 2001), pixel_spacing=(50, 50))
    rows, columns = np.nonzero(blob_renderer.render(camera))
    assert np.abs([rows - 1000, columns - 1000]).max() <= 3


def test_a_localizer_keeps_its_scale_along_the_table(blob_renderer):
    camera = Camera.from_view("AP", isocentre=CENTRE, **DETECTOR)
    localizer = Camera.from_view("AP", isocentre=CENTRE, **DETECTOR | {"pixel_spacing": (2.2, 2.9 * 0.75)})
    assert rms_of_peak(blob_renderer.render(replace(localizer, table_axis=1)), blob_shadows(camera)) < 0.003


def test_a_ct_behind_the_source_is_refused(blob_renderer):
    with pytest.raises(InputError, match="not in front"):
        blob_renderer.render(Camera.from_view("PA", isocentre=CENTRE + np.array([0, 900, 0])))


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({"interpolation": "spline"}, "cubic"),
        ({"backend": "cuda"}, "back end"),
        ({"padding": 0.5}, "padding"),
        ({"padding": np.nan}, "padding"),
        ({"voxel_size": -1}, "voxel_size"),
        ({"padding": 4, "voxel_size": 0}, "GB"),
    ],
)
def test_bad_choices_are_refused_before_any_work(choices, cause):
    huge = Volume(np.broadcast_to(np.int16(0), (2000, 512, 512)), np.eye(4))
    with pytest.raises(InputError, match=cause):
        FourierRenderer(huge, **choices)

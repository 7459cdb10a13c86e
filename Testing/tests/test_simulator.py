from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from phantoms import CENTRE, GRIDS, torso_on, volume_of
from xraypose import Camera, InputError, Renderer, Simulator, SimulatorSettings
from xraypose.blur import blur
from xraypose.render.collimator import Collimator
from xraypose.render.detector import recorded, scattered
from xraypose.render.display import displayed
from xraypose.render.instruments import steel_thickness

PLAIN = SimulatorSettings()
CAMERA = Camera.from_view("AP", isocentre=CENTRE, image_size=(120, 100), pixel_spacing=(1.5, 1.8))


def rng(seed=0):
    return np.random.default_rng(seed)


@pytest.fixture(scope="module")
def torso():
    return Simulator(torso_on("plain"))


@pytest.fixture(scope="module")
def slab():
    """20 cm of water, wider than the field."""
    return Simulator(volume_of(lambda offsets: 0 * offsets[..., 0], 10 * np.eye(3), (40, 20, 40)))


@pytest.mark.parametrize("ratio", [0, 0.3, 3])
def test_scatter_and_dose_are_as_set_behind_20_cm_of_water(slab, ratio):
    exposure = slab.expose(CAMERA, rng(), SimulatorSettings(scatter=ratio, photons=1000))
    assert exposure.scatter[50, 60] / exposure.primary[50, 60] == pytest.approx(ratio, rel=0.06)
    assert np.median(exposure.primary + exposure.scatter) == pytest.approx(1000 * 1.5 * 1.8, rel=0.01)


def test_collimating_cuts_scatter_and_leaves_only_scatter_under_the_blades(slab):
    wide, narrow = (
        slab.expose(CAMERA, rng(), replace(PLAIN, collimator=c)) for c in (None, Collimator((0.4, 0.4)))
    )
    assert narrow.scatter[50, 60] < 0.5 * wide.scatter[50, 60]
    assert narrow.primary[50, 0] == narrow.primary[50, 30] == 0
    assert 0 < narrow.scatter[50, 0] < narrow.scatter[50, 30]


def test_bone_stands_out_more_at_a_lower_voltage():
    """Half of the field is 20 mm of bone, and half is the water that a CT could not tell from it."""

    def hu(offsets):
        x, y = offsets[..., 0], np.abs(offsets[..., 1])
        return np.where(y < np.where(x > 0, 10, 26), np.where(x > 0, 1600, 0), -1000)

    simulator = Simulator(volume_of(hu, GRIDS["plain"], (60, 30, 20)))

    def bone_over_water(kvp):
        bare, bone, water = np.log(
            simulator.expose(CAMERA, rng(), SimulatorSettings(kvp)).primary[50, [0, 40, 79]]
        )
        return (bare - bone) / (bare - water)

    assert bone_over_water(50) > 1.5 > bone_over_water(90) > bone_over_water(150) > 1


@pytest.mark.parametrize("mean", [0.5, 20, 5000])
@pytest.mark.parametrize("electronic", [0, 4])
def test_noise_has_poissons_variance_plus_the_electronics(mean, electronic):
    detector = SimulatorSettings(electronic_noise=electronic, detector_blur=0)
    reading = recorded(np.full((300, 300), mean, np.float32), (1, 1), detector, rng())
    assert reading.mean() == pytest.approx(mean, abs=4 * (mean + electronic**2) ** 0.5 / 300)
    assert reading.var() == pytest.approx(mean + electronic**2, rel=0.03)


def test_the_scintillator_correlates_neighbours_as_a_gaussian_does():
    detector = SimulatorSettings(electronic_noise=0, detector_blur=0.5)
    reading = recorded(np.full((300, 300), 1000, np.float32), (0.5, 2), detector, rng())
    assert np.corrcoef(reading[:, 1:].ravel(), reading[:, :-1].ravel())[0, 1] == pytest.approx(
        np.exp(-1 / 4), abs=0.02
    )
    assert abs(np.corrcoef(reading[1:].ravel(), reading[:-1].ravel())[0, 1]) < 0.02


@given(st.integers(1, 70), st.integers(1, 70), st.floats(0, 5.9), st.floats(0.1, 10))
def test_a_narrow_blur_is_scipys(rows, columns, sigma, aspect):
    image = rng().random((rows, columns), np.float32)
    expected = ndimage.gaussian_filter(image, (sigma / aspect, sigma), truncate=3)
    assert_allclose(blur(image, sigma, (1, aspect)), expected, atol=1e-5)


def test_a_collimator_that_is_nowhere_is_refused():
    with pytest.raises(InputError, match="finite"):
        Collimator(offset=(np.nan, 0))


@pytest.mark.parametrize("sigma", [2, 15, 55])
def test_the_quick_blur_is_a_gaussian(sigma):
    image = np.zeros((150, 211), np.float32)
    image[20:90, 60:130] = 1
    assert_allclose(
        blur(image, sigma, (1, 1.5)), ndimage.gaussian_filter(image, (sigma / 1.5, sigma)), atol=0.02
    )


def test_without_processing_the_display_is_a_logarithm():
    bare = SimulatorSettings(equalisation=0, detail=0, edge_enhancement=0, contrast=0)
    photons = np.tile(np.geomspace(1e6, 1e4, 100, dtype=np.float32), (20, 1))
    steps = np.diff(displayed(photons, photons > 0, (1, 1), bare)[0])
    assert steps.min() > 0
    assert_allclose(steps, steps.mean(), rtol=1e-3)


def test_edge_enhancement_overshoots_and_brightness_brightens():
    photons = np.tile(np.repeat(np.float32([1e5, 1e4]), 50), (20, 1))

    def row(**changes):
        quiet = {"equalisation": 0, "detail": 0, "edge_enhancement": 0}
        return displayed(photons, photons > 0, (1, 1), SimulatorSettings(**quiet | changes))[0]

    sharpened = row(edge_enhancement=0.3)
    assert sharpened[49] < sharpened[0] < sharpened[99] < sharpened[50]
    assert (row(brightness=0.7) > row(brightness=0.3)).all()


@pytest.mark.parametrize(
    ("collimator", "area"),
    [
        (Collimator((0.5, 0.25)), 100 * 40),
        (Collimator((0.5, 0.25), (0.1, -0.1), turn=30, penumbra=6), 100 * 40),
        (Collimator((0.9, 0.5), round=True), np.pi * 40**2),
    ],
)
def test_an_opening_has_its_area_and_its_place(collimator, area):
    opening = collimator.opening((400, 200), (0.5, 0.8))
    assert opening.sum() * 0.5 * 0.8 == pytest.approx(area, rel=0.01)
    middle = np.add((199.5, 99.5), np.multiply(collimator.offset, (400, 200)))
    assert_allclose(ndimage.center_of_mass(opening)[::-1], middle, atol=0.05)


def test_a_turned_opening_goes_clockwise():
    opening = Collimator((1, 0.1), turn=45).opening((100, 100), (1, 1))
    assert (opening[70, 70], opening[30, 70]) == (1, 0)


@pytest.mark.parametrize("kind", ["wires", "tools", "markers"])
def test_instruments_are_small_and_white(torso, kind):
    for seed in range(5):
        steel = steel_thickness(CAMERA.image_size, CAMERA.pixel_spacing, rng(seed), **{kind: 1})
        assert 0 < (steel > 0).mean() < 0.06
        with_metal, without = (
            torso.simulate(CAMERA, rng(seed), s) for s in (replace(PLAIN, **{kind: 1}), PLAIN)
        )
        assert (with_metal - without)[steel > 0].mean() > 0.02


@pytest.mark.parametrize(("black_border", "corner"), [(False, 1), (True, 0)])
def test_the_collimators_shadow_is_white_unless_blacked_out(torso, black_border, corner):
    image = torso.simulate(
        CAMERA, rng(), SimulatorSettings(collimator=Collimator((0.6, 0.6)), black_border=black_border)
    )
    assert image[0, 0] == pytest.approx(corner, abs=0.01)


def test_the_default_picture_looks_like_the_drr_and_repeats_with_its_seed(sample_ct):
    camera = Camera.from_c_arm(160, isocentre=sample_ct.centre, image_size=(200, 180), pixel_spacing=(2, 2))
    simulator = Simulator(sample_ct)
    first, again, other = (simulator.simulate(camera, rng(seed)) for seed in (1, 1, 2))
    assert np.corrcoef(first.ravel(), Renderer(sample_ct).render(camera).ravel())[0, 1] > 0.9
    assert_array_equal(first, again)
    assert 0 < np.std(first - other) < 0.02
    assert 0.005 < np.std(first - Simulator(sample_ct, voxel_size=6).simulate(camera, rng(1))) < 0.06


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.integers(1, 80), st.integers(1, 80), st.floats(0.05, 20), st.floats(0, 400))
def test_any_settings_and_any_view_give_a_picture(torso, seed, columns, rows, spacing, miss):
    detector = {"image_size": (columns, rows), "pixel_spacing": (spacing, 1.2 * spacing)}
    camera = Camera.from_c_arm(seed, isocentre=CENTRE + np.array([0, 0, miss]), **detector)
    image = torso.simulate(camera, rng(seed), SimulatorSettings.random(rng(seed)))
    assert (image.shape, image.dtype) == ((rows, columns), np.float32)
    assert 0 <= image.min() <= image.max() <= 1


@pytest.mark.parametrize(
    "change",
    [
        {"photons": 0},
        {"scatter": -1},
        {"brightness": 2},
        {"detail": np.nan},
        {"kvp": 20},
        {"wires": 1.5},
        {"tools": 10**9},
    ],
)
def test_impossible_settings_are_refused_by_name(torso, change):
    with pytest.raises(InputError, match=next(iter(change))):
        torso.simulate(CAMERA, rng(), SimulatorSettings(**change))


def test_scatter_is_never_negative():
    primary = np.ones((400, 400), np.float32)
    primary[190:200, 190:200] = 0.4
    assert scattered(primary, np.ones_like(primary), (3.0, 3.0)).min() == 0

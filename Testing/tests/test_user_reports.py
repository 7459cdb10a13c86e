"""Faults that users of other DRR and registration tools have reported, each tried on this one.

Those about one reader, one format or one command are with its own tests.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from scipy.spatial.transform import Rotation

import xraypose
from dicom_writer import write_dicom, write_series
from phantoms import CENTRE, blobs, centroid, torso_on, volume_of
from xraypose import Camera, Estimator, InputError, Radiograph, Renderer, Simulator, SimulatorSettings, Volume
from xraypose.cli import main
from xraypose.geometry.metrics import geodesic_degrees, projected_error
from xraypose.geometry.volume import RAS_FROM_LPS, transform_points
from xraypose.io.drr_files import write_drr
from xraypose.render.collimator import Collimator
from xraypose.sample import SAMPLE_CT_PATH

FAR = np.array([200.0, -150, -900])
DETECTOR = {"sod": 500, "sdd": 1000, "image_size": (96, 160), "pixel_spacing": (1, 1)}
MIDDLE = np.array([47.5, 79.5])


def bead_at(offset, steps=(1, 1, 1), size=(64, 64, 64)):
    """Air about a point far from the origin, with one bead this far from it."""
    ct = volume_of(lambda offsets: blobs(offsets, [offset], 2), np.diag(steps), size)
    ct.ras_from_ijk[:3, 3] += FAR - CENTRE
    return ct


def seen_at(ct, camera):
    return pytest.approx(centroid(Renderer(ct).render(camera)), abs=0.1)


def view(name="AP", **changes):
    return Camera.from_view(name, **{"isocentre": FAR} | DETECTOR | changes)


@pytest.mark.parametrize(
    ("axis", "degrees", "bead", "expected"),
    [
        ("x", 90, (0, 15, 0), (0, 30)),
        ("x", 180, (0, 0, 15), (0, 30)),
        ("y", 90, (0, 0, 15), (30, 0)),
        ("y", 180, (15, 0, 0), (30, 0)),
        ("z", 90, (0, 15, 0), (-30, 0)),
        ("z", 180, (15, 0, 0), (30, 0)),
    ],
)
def test_turning_the_camera_about_each_of_the_patients_axes(axis, degrees, bead, expected):
    rotation = view().rotation @ Rotation.from_euler(axis, degrees, degrees=True).as_matrix().T
    camera = replace(view(), rotation=rotation, source=FAR - 500 * rotation[2])
    assert MIDDLE + expected == seen_at(bead_at(bead), camera)


def test_a_calibration_matrix_holds_in_the_cts_own_frame_and_after_a_crop():
    matrix = np.array([[-1000, -40, 0, 0], [0, -70, -800, 0], [0, -1, 0, 0]], float)
    matrix[:, 3] = -matrix[:, :3] @ (FAR + np.array([0, 500, 0]))
    camera, ct = Camera.from_projection(-2 * matrix, (96, 160), (1, 1)), bead_at((10, 0, 20))
    assert seen_at(ct, camera) == (20, 38)
    assert seen_at(ct.cropped(np.array([30, 10, 40]), np.array([60, 45, 64])), camera) == (20, 38)


def test_a_pose_survives_being_taken_apart():
    camera = Camera.from_c_arm(30, -30, 30, isocentre=FAR, sod=800)
    again = Camera.from_projection(camera.projection, camera.image_size, camera.pixel_spacing)
    assert (*again.c_arm_angles, np.linalg.norm(again.source - FAR)) == pytest.approx((30, -30, 30, 800))


def test_the_isocentre_lands_on_the_principal_point_even_of_a_shifted_detector():
    geometry = {"image_size": (400, 64), "pixel_spacing": (1, 1), "principal_point": (349.5, 20)}
    camera = Camera.from_c_arm(45, 10, isocentre=FAR + np.array([5, -9, 12]), **geometry)
    assert seen_at(bead_at((5, -9, 12)), camera) == (349.5, 20)


@pytest.mark.parametrize("side", [70, 71])
def test_even_and_odd_detectors_are_centred(side):
    camera = Camera.from_c_arm(0, 0, 90, isocentre=FAR, image_size=(side, side))
    assert seen_at(bead_at((0, 0, 0)), camera) == ((side - 1) / 2,) * 2


@pytest.mark.parametrize(
    ("name", "mirrored", "column"),
    [("AP", False, -10000 / 480), ("PA", False, 10000 / 520), ("PA", True, -10000 / 520)],
)
def test_side_and_magnification_agree_when_rendered_projected_and_traced_back(name, mirrored, column):
    camera, bead = view(name, mirrored=mirrored), np.array([10, 20, 0])
    pixel = MIDDLE + np.array([column, 0])
    assert pixel == seen_at(bead_at(bead), camera)
    assert camera.project(FAR + bead) == pytest.approx(pixel)
    assert camera.source + camera.ray_from_pixel @ [*pixel, 1] * camera.depth(FAR + bead) == pytest.approx(
        FAR + bead
    )


@pytest.mark.parametrize(
    ("tags", "towards_source"),
    [
        # LAO 30, cranial 20 puts the source behind, to the right and below.
        (
            {"Modality": "XA", "PositionerPrimaryAngle": 30, "PositionerSecondaryAngle": 20},
            (0.4698, -0.8138, -0.342),
        ),
        ({"Modality": "RTIMAGE", "GantryAngle": 90, "PatientPosition": "HFS"}, (-1, 0, 0)),
    ],
)
def test_a_header_with_angles_and_distances_is_a_camera(tmp_path, tags, towards_source):
    distances = {
        "DistanceSourceToDetector": 1100,
        "DistanceSourceToPatient": 750,
        "ImagerPixelSpacing": [1, 1],
    }
    path = write_dicom(tmp_path / "a", np.eye(20, dtype=np.uint8), **tags, **distances)
    camera = xraypose.read_camera(path, ct=bead_at((0, 0, 0)))
    assert (*(camera.source - FAR) / 750, camera.sdd) == pytest.approx((*towards_source, 1100), abs=1e-4)


def test_a_picture_has_no_scale_until_it_is_given_one(tmp_path):
    Image.fromarray(np.eye(64, dtype=np.uint8)).save(tmp_path / "a.png", dpi=(145, 145))
    radiograph = xraypose.read_radiograph(tmp_path / "a.png")
    assert "pixel_spacing" in radiograph.assumed
    camera = radiograph.with_geometry(pixel_spacing=(1 / 5.71,) * 2, sdd=1200).unposed_camera()
    assert np.ptp(camera.project([[0, 0, 1000], [2, 0, 1000]])[:, 0]) == pytest.approx(2 * 1.2 * 5.71)


def test_an_implant_changes_only_the_rays_through_it():
    ct, camera = torso_on("plain"), view(isocentre=CENTRE, pixel_spacing=(3, 2))
    voxels = ct.voxels.copy()
    voxels[20:25, 30:35, 20:25] = 3000
    added = Renderer(Volume(voxels, ct.ras_from_ijk)).render(camera) - Renderer(ct).render(camera)
    assert added.max() == pytest.approx(10 * 3 * 0.0192, rel=0.03)
    assert (np.abs(added) > 1e-5).mean() < 0.02


def test_a_saved_picture_shows_a_bone_inside_a_thick_body(tmp_path):
    def hu(offsets):
        radius = np.hypot(offsets[..., 0], offsets[..., 1])
        return 1000.0 * (radius < 15) - 1000.0 * (radius > 150)

    image = Renderer(volume_of(hu, 4 * np.eye(3), (90, 90, 150))).render(
        view(isocentre=CENTRE, pixel_spacing=(8, 2))
    )
    write_drr(tmp_path / "a.png", image, (8, 2))
    row = np.array(Image.open(tmp_path / "a.png"), int)[80]
    assert row[0] == 0
    assert row[48] - row[54] > 20  # the rod adds a tenth to the line integral
    assert (row == 255).sum() < 5


def test_two_grids_of_one_phantom_give_one_picture():
    first, second = (
        Renderer(bead_at((8, 3, -12), *grid)).render(view())
        for grid in [((1, 1, 1), (64, 64, 64)), ((0.5, 0.8, 1.25), (90, 50, 70))]
    )
    assert np.abs(first - second).max() < 0.04 * first.max()


def test_a_sphere_scanned_with_tilt_and_uneven_steps_is_round(tmp_path):
    down = np.array([0, np.cos(np.radians(21.5)), np.sin(np.radians(21.5))])
    positions = np.array([(-40, -40, z) for z in [*range(-60, -10, 2), *range(-10, 30, 3)]], float)
    rows, columns = np.indices((44, 40)) * 2
    planes = positions[:, None, None] + columns[..., None] * [1, 0, 0] + rows[..., None] * down
    hu = np.rint(1000 * np.clip((25 - np.linalg.norm(planes, axis=-1)) / 4 + 0.5, 0, 1) - 1000)
    write_series(
        tmp_path, hu, positions, PixelSpacing=[2, 2], ImageOrientationPatient=[1, 0, 0, *down.round(6)]
    )
    camera = view("left-lateral", isocentre=(0, 0, 0), image_size=(131, 131))
    image = Renderer(xraypose.read_ct(tmp_path)).render(camera)
    radii = np.hypot(*(np.indices(image.shape) - 65))
    assert image[65, 65] == pytest.approx(50 * 0.0192, rel=0.02)
    assert np.ptp(image[np.abs(radii - 35) < 0.1]) < 0.03 * image.max()


def test_tiles_match_the_whole_when_the_detector_cuts_the_ct():
    renderer = Renderer(torso_on("plain"))
    whole = view(isocentre=CENTRE, sdd=510, image_size=(96, 80), pixel_spacing=(2, 2))
    tiles = [
        view(isocentre=CENTRE, sdd=510, image_size=(48, 80), pixel_spacing=(2, 2), principal_point=(cx, 39.5))
        for cx in (47.5, -0.5)
    ]
    image = renderer.render(whole)
    assert np.abs(np.hstack([renderer.render(tile) for tile in tiles]) - image).mean() < 0.003 * image.max()


@pytest.fixture(scope="module")
def estimator(sample_ct):
    return Estimator(sample_ct)


def chest_camera(ct, *angles, **changes):
    geometry = {"image_size": (200, 200), "pixel_spacing": (2.2, 2.2), "sod": 800, "sdd": 1100} | changes
    return Camera.from_c_arm(*angles, isocentre=ct.centre, **geometry)


def film(pixels, camera):
    return Radiograph(pixels, camera.pixel_spacing, camera.sdd)


def assert_found(camera, truth, ct, millimetres=2):
    body = ct.points_above(200)
    assert camera.mirrored == truth.mirrored
    assert geodesic_degrees(camera.rotation, truth.rotation) < 2
    assert projected_error(camera, truth, body[truth.sees(body)]) < millimetres


@pytest.mark.full
@pytest.mark.parametrize(
    "shown", [lambda x: x, lambda x: np.exp(-x), lambda x: x.max() - x], ids=["L", "exp", "-L"]
)
def test_any_rotation_is_found_as_line_integral_intensity_or_negative(estimator, sample_ct, shown):
    truth = chest_camera(sample_ct, 115, -48, 131)
    assert_found(
        estimator.estimate(film(shown(estimator.renderer.render(truth)), truth)).camera, truth, sample_ct
    )


@pytest.mark.full
def test_a_noisy_equalised_lateral_in_a_round_field(estimator, sample_ct):
    truth = chest_camera(sample_ct, 90, 4, -3)
    settings = SimulatorSettings(collimator=Collimator(round=True), black_border=True)
    pixels = Simulator(sample_ct).simulate(truth, np.random.default_rng(0), settings) ** 0.6
    equalised = pixels / (ndimage.gaussian_filter(pixels, 15) + 0.2)
    assert_found(estimator.estimate(film(equalised, truth)).camera, truth, sample_ct)


@pytest.mark.full
def test_a_narrow_strip_with_a_geometry_of_its_own(estimator, sample_ct):
    truth = chest_camera(
        sample_ct, 170, 5, image_size=(160, 52), pixel_spacing=(2.5, 2.5), sod=1400, sdd=1600
    )
    assert_found(estimator.estimate(film(estimator.renderer.render(truth), truth)).camera, truth, sample_ct)


@pytest.mark.full
def test_a_ct_scanned_with_tilt_and_a_slice_missing_gives_the_same_pose(estimator, sample_ct, tmp_path):
    down = np.array([0, np.cos(np.radians(15)), np.sin(np.radians(15))])
    centre = RAS_FROM_LPS[:3, :3] @ sample_ct.centre
    heights = np.delete(np.arange(-110, 110, 2.5), 40)
    positions = centre + np.outer(heights, [0, 0, 1]) - 179 * (down + np.array([1, 0, 0]))
    rows, columns = np.indices((180, 180)) * 2
    lps = positions[:, None, None] + columns[..., None] * [1, 0, 0] + rows[..., None] * down
    ijk = transform_points(np.linalg.inv(RAS_FROM_LPS @ sample_ct.ras_from_ijk), lps)
    hu = ndimage.map_coordinates(sample_ct.voxels, np.moveaxis(ijk, -1, 0)[::-1], order=1, cval=-1000)
    write_series(
        tmp_path, hu, positions, PixelSpacing=[2, 2], ImageOrientationPatient=[1, 0, 0, *down.round(6)]
    )
    truth = chest_camera(sample_ct, 140, 10)
    found = Estimator(xraypose.read_ct(tmp_path)).estimate(film(estimator.renderer.render(truth), truth))
    assert_found(found.camera, truth, sample_ct, millimetres=1)


@pytest.mark.full
def test_wrong_header_angles_do_not_bind(estimator, sample_ct, tmp_path):
    truth = chest_camera(sample_ct, -60, 15)
    pixels = (estimator.renderer.render(truth) * 400).astype(np.uint16)
    tags = {"PositionerPrimaryAngle": 45, "ImagerPixelSpacing": [2.2, 2.2], "DistanceSourceToDetector": 1100}
    radiograph = xraypose.read_radiograph(write_dicom(tmp_path / "a", pixels, Modality="XA", **tags))
    assert_found(estimator.estimate(radiograph).camera, truth, sample_ct)


@pytest.mark.parametrize("to", ["rtk", pytest.param("itk", marks=pytest.mark.full)])
def test_a_start_from_another_tool_that_is_20_mm_out_in_depth(
    estimator, sample_ct, tmp_path, monkeypatch, to
):
    monkeypatch.chdir(tmp_path)
    truth = chest_camera(sample_ct, 25, 10, mirrored=True)
    Image.fromarray(estimator.renderer.render(truth)).save("film.tif")
    start = chest_camera(sample_ct, 28, 8, 2, sod=820, mirrored=True)
    path = xraypose.export_camera(start, to, ".", "start").paths[0]
    geometry = ["--sdd", "1100", "--pixel-spacing", "2.2"] * (to == "itk")
    assert (
        main(["estimate", str(SAMPLE_CT_PATH), "film.tif", "--start", str(path), "--out", "o", *geometry])
        == 0
    )
    result = xraypose.read_result(Path("o/film.json"))
    assert_found(result.camera, truth, sample_ct, millimetres=0.5)
    assert result.camera.depth(sample_ct.centre) == pytest.approx(800, abs=2)
    assert result.uncertainty.millimetres[2] > max(result.uncertainty.millimetres[:2])


@pytest.mark.full
def test_repeated_vertebrae_are_ambiguous_and_the_rivals_are_listed():
    rng = np.random.default_rng(0)
    block = ndimage.gaussian_filter(rng.normal(size=(20, 40, 40)), 1.5, mode="wrap")
    inside = np.hypot(*(np.indices((40, 40)) - 19.5)) < 17
    voxels = np.tile(np.where(inside, 1200.0 * (block > 0.04), -1000), (5, 1, 1))
    ct = Volume((voxels + rng.normal(0, 5, voxels.shape)).astype(np.float32), np.diag([2.0, 2, 2, 1]))
    truth = chest_camera(ct, 10, 0, image_size=(120, 110), pixel_spacing=(1, 1))
    result = Estimator(ct).estimate(film(Renderer(ct).render(truth), truth))
    assert result.verdict == "ambiguous"
    assert result.alternatives


def test_points_that_do_not_pair_up_get_a_plain_message(estimator):
    with pytest.raises(InputError, match="point"):
        estimator.estimate_from_points(Radiograph(np.eye(32)), np.zeros((3, 2)), np.zeros((4, 3)))


@pytest.mark.full
def test_a_renderer_that_gives_only_zeros_gives_no_reliable_pose(estimator, sample_ct, monkeypatch):
    from xraypose.render.projector import Projector

    truth = chest_camera(sample_ct, 0, 0)
    radiograph, project = film(estimator.renderer.render(truth), truth), Projector.integrate
    monkeypatch.setattr(Projector, "integrate", lambda *given, **more: 0 * project(*given, **more))
    assert Estimator(sample_ct).estimate(radiograph).verdict == "failed"

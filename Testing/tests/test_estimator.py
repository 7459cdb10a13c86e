"""The estimator on simulated radiographs, whose poses are known."""

import gc
import re
import threading
import weakref
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from benchmarks.distortion import with_pincushion
from exact_rays import exact_projection
from xraypose import Camera, Estimator, InputError, Radiograph, Simulator, Volume
from xraypose.estimate.bones import BoneEstimator, joints
from xraypose.estimate.candidate import Candidate
from xraypose.geometry.metrics import geodesic_degrees, projected_error, spatial_error
from xraypose.geometry.volume import transform_points
from xraypose.render.collimator import Collimator
from xraypose.render.simulator_settings import SimulatorSettings

CLUTTER = SimulatorSettings(collimator=Collimator(size=(0.9, 0.85)), wires=2, tools=1, markers=1)


@pytest.fixture(scope="module")
def ct(sample_ct):
    """Halved in the plane, which keeps these tests quick."""
    return sample_ct.resampled(
        sample_ct.ras_from_ijk @ np.diag([2, 2, 1, 1]), sample_ct.size // (2, 2, 1), order=0
    )


@pytest.fixture(scope="module")
def estimator(ct):
    return Estimator(ct)


@pytest.fixture(scope="module")
def simulator(ct):
    return Simulator(ct)


def view(ct, *angles, **changes):
    geometry = {"sod": 760, "sdd": 1050, "image_size": (300, 280), "pixel_spacing": (1.5, 1.5)} | changes
    return Camera.from_c_arm(*angles, isocentre=ct.centre + np.array([10, -15, 20]), **geometry)


def shoot(simulator, camera, settings=None):
    pixels = simulator.simulate(camera, np.random.default_rng(0), settings)
    return Radiograph(pixels, camera.pixel_spacing, camera.sdd, principal_point=camera.principal_point)


def assert_found(result, truth, ct, millimetres=1.0, degrees=0.5):
    points = ct.points_above(0)
    assert result.verdict == "reliable"
    assert result.mirrored == truth.mirrored
    assert geodesic_degrees(result.rotation, truth.rotation) < degrees
    assert projected_error(result.camera, truth, points[truth.sees(points)]) < millimetres


def test_any_rotation_with_clutter(ct, estimator, simulator):
    truth = view(ct, -110, 48, 140)
    result = estimator.estimate(shoot(simulator, truth, CLUTTER))
    assert_found(result, truth, ct)
    assert not result.inverted
    assert not result.assumed
    assert all(other.score < result.score for other in result.alternatives)
    assert result.uncertainty.millimetres[2] > 3 * max(result.uncertainty.millimetres[:2])


def test_a_mirrored_negative_of_raw_intensities_from_an_independent_projector(ct, estimator):
    detector = {"image_size": (150, 110), "pixel_spacing": (3.0, 3.6), "principal_point": (60.0, 62.0)}
    truth = view(ct, 10, -5, 3, mirrored=True, **detector)
    lines = exact_projection(
        np.maximum(ct.voxels + 1000.0, 0) * 2e-5, ct.ras_from_ijk, truth.projection, truth.image_size
    )
    result = estimator.estimate(
        Radiograph(np.exp(-lines), truth.pixel_spacing, truth.sdd, None, truth.principal_point)
    )
    assert_found(result, truth, ct)
    assert result.inverted


def test_a_short_oblique_left_handed_ct_without_numba(ct, simulator):
    truth, turn = view(ct, 160, 15, -20), np.eye(4)
    turn[:3, :3], turn[:3, 3] = (
        Rotation.from_rotvec([30, -50, 20], degrees=True).as_matrix(),
        (200, -150, -900),
    )
    short = ct.cropped(np.array([0, 0, 30]), ct.size - (0, 0, 25))
    flip = np.diag([-1.0, 1, 1, 1])
    flip[0, 3] = short.size[0] - 1
    moved = Volume(short.voxels[..., ::-1], turn @ short.ras_from_ijk @ flip)
    result = Estimator(moved, backend="scipy").estimate(shoot(simulator, truth))
    moved_truth = replace(
        truth, rotation=truth.rotation @ turn[:3, :3].T, source=transform_points(turn, truth.source)
    )
    assert_found(result, moved_truth, moved)


def test_a_bare_picture_gives_its_focal_length(ct, estimator, simulator):
    truth = view(ct, 175, 5, 0, sod=1300, sdd=1500, pixel_spacing=(1.3, 1.3))
    result = estimator.estimate(Radiograph(shoot(simulator, truth).pixels))
    assert_found(result, truth, ct)
    assert result.camera.intrinsics[1, 1] == pytest.approx(1500 / 1.3, rel=0.05)
    assert result.estimated == ("sdd",)
    assert result.assumed["sdd"] == result.camera.sdd
    assert set(result.assumed) == {"sdd", "pixel_spacing", "principal_point"}


def test_a_known_distance_gives_the_spacing(ct, estimator, simulator):
    truth = view(ct, 175, 5, 0, pixel_spacing=(1.2, 1.2))
    result = estimator.estimate(replace(shoot(simulator, truth), pixel_spacing=None))
    assert result.camera.sdd == pytest.approx(truth.sdd)
    assert result.camera.pixel_spacing == pytest.approx(truth.pixel_spacing, rel=0.05)
    assert result.estimated == ("pixel_spacing",)


def test_a_volume_that_is_not_in_hounsfield_units(ct, simulator):
    truth = view(ct, 70, 0, 0)
    per_mm = Volume(np.maximum(ct.voxels + np.float32(1000), 0) * np.float32(2e-5), ct.ras_from_ijk)
    assert_found(Estimator(per_mm).estimate(shoot(simulator, truth)), truth, ct)


def test_a_body_is_not_taken_for_its_own_reflection(ct):
    half = ct.size[0] // 2
    voxels = ct.voxels.copy()
    voxels[..., half:] = 0.7 * ct.voxels[..., :half][..., ::-1] + 0.3 * ct.voxels[..., half:]
    body, truth = Volume(voxels, ct.ras_from_ijk), view(ct, 145, 10, 5, mirrored=True)
    radiograph = shoot(Simulator(body), truth, CLUTTER)
    reflected = Camera.from_projection(
        truth.projection
        @ body.ras_from_ijk
        @ np.array([[-1, 0, 0, 2 * half - 1], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
        @ np.linalg.inv(body.ras_from_ijk),
        truth.image_size,
        truth.pixel_spacing,
    )
    estimator = Estimator(body)
    assert estimator.refine(radiograph, reflected).verdict != "reliable"
    assert_found(estimator.estimate(radiograph), truth, ct)


def test_the_pose_is_that_of_the_bones_when_the_tissue_has_slid(ct, estimator):
    bone, truth = ct.voxels > 100, view(ct, 170, 5, 0)
    slid = np.roll(np.minimum(ct.voxels, 100), 2, axis=0) + np.where(bone, ct.voxels - 100, 0)
    result = estimator.estimate(shoot(Simulator(Volume(slid, ct.ras_from_ijk)), truth))
    assert_found(result, truth, ct)


@pytest.mark.full
@pytest.mark.parametrize("turned", [(1, 2), (0, 1), (2,)], ids=["spun", "upended", "reflected"])
def test_a_symmetric_body_is_never_reliable(ct, turned):
    body = Volume(np.maximum(ct.voxels, np.flip(ct.voxels, turned)), ct.ras_from_ijk)
    estimator, simulator = Estimator(body), Simulator(body)
    for angles in ((40, 20, 10), (-115, -35, 170)):
        result = estimator.estimate(shoot(simulator, view(body, *angles)))
        assert result.verdict == "ambiguous"


@pytest.mark.parametrize("share", [0.03, -0.03])
def test_a_distorted_xray_is_not_reliable(ct, estimator, simulator, share):
    radiograph = shoot(simulator, view(ct, 170, 5, 0))
    bent = replace(radiograph, pixels=with_pincushion(radiograph.pixels, share))
    assert [each.verdict for each in estimator.track([radiograph, bent])] == ["reliable", "ambiguous"]
    result = estimator.estimate(bent)
    assert result.verdict == "ambiguous"
    assert 2 < float(re.search(r"distorted by ([\d.]+)%", result.reason)[1]) < 4


def test_a_wrong_hint_does_not_mislead(ct, estimator, simulator):
    truth = view(ct, 40, 10, 0)
    result = estimator.estimate(shoot(simulator, truth), hints=[view(ct, -140, -10, 0).rotation])
    assert_found(result, truth, ct)


def test_refining_keeps_to_its_start_and_judges_it(ct, estimator, simulator):
    truth = view(ct, 40, 10, 0)
    radiograph = shoot(simulator, truth)
    nudged = view(ct, 47, 4, 5)
    assert_found(estimator.refine(radiograph, replace(nudged, source=nudged.source + 8)), truth, ct)
    lost = estimator.refine(radiograph, view(ct, 140, 10, 90))
    assert lost.verdict != "reliable"
    assert geodesic_degrees(lost.rotation, truth.rotation) > 45
    assert geodesic_degrees(lost.alternatives[0].camera.rotation, truth.rotation) < 1


def test_three_rough_clicks_are_enough(ct, estimator, simulator):
    truth = view(ct, 40, 10, 0, mirrored=True)
    points = ct.centre + np.array([[90, 20, 80], [-80, -30, 60], [10, 40, -70]])
    clicks = truth.project(points) + np.array([[2, -1], [-2, 1], [1, 2]])
    assert_found(estimator.estimate_from_points(shoot(simulator, truth), clicks, points), truth, ct)


@pytest.mark.parametrize(
    ("pixels", "points"),
    [
        ([[0, 0], [9, 9]], [[0, 0, 0], [9, 9, 9]]),
        ([[0, 0], [9, 0], [0, 9]], [[0, 0, 0], [9, 9, 9], [18, 18, 18]]),
    ],
)
def test_too_few_points_or_points_in_line_are_refused(estimator, pixels, points):
    with pytest.raises(InputError, match="points"):
        estimator.estimate_from_points(Radiograph(np.eye(32)), pixels, points)


@pytest.mark.parametrize(
    ("size", "principal_point", "table_axis"),
    [
        ((220, 800), (110, 130), None),
        ((700, 700), (560, 150), None),
        ((220, 800), (110, 660), 1),
        ((800, 220), (130, 110), 0),
    ],
)
def test_anatomy_far_from_the_images_middle(ct, estimator, simulator, size, principal_point, table_axis):
    """At one end of a long film or localizer, or in a field that is collimated to a corner."""
    distances = {"sod": 1500, "sdd": 1800} if table_axis is None else {"sod": 570, "sdd": 570}
    geometry = {"image_size": size, "pixel_spacing": (2, 2), "principal_point": principal_point}
    truth = view(ct, 170, 0, 90 * (table_axis == 0), **geometry, **distances, mirrored=table_axis == 0)
    truth = replace(truth, table_axis=table_axis)
    radiograph = replace(shoot(simulator, truth), is_localizer=table_axis is not None)
    if size[0] == size[1]:
        rows, columns = np.indices(size)
        radiograph = replace(radiograph, exposed=(np.abs(columns - 560) < 110) & (np.abs(rows - 150) < 110))
    if table_axis is not None:  # along the table, a real one's is not known
        middle = np.where(np.arange(2) == table_axis, (np.array(size) - 1) / 2, principal_point)
        radiograph = replace(radiograph, principal_point=tuple(middle))
    assert_found(estimator.estimate(radiograph), truth, ct)


def test_a_mirror_that_is_given_wrongly_is_doubted(ct, estimator, simulator):
    truth = view(ct, 180, 5, 0, sod=2800, sdd=3000, mirrored=True)
    radiograph = replace(shoot(simulator, truth), sod=2800)
    wrong = estimator.estimate(replace(radiograph, mirrored=False))
    assert (wrong.verdict, wrong.mirrored) == ("ambiguous", False)
    assert "better as mirrored" in wrong.reason
    assert wrong.confidence < 0.1
    assert_found(estimator.estimate(replace(radiograph, mirrored=True)), truth, ct)


def test_two_views_remove_the_depth_error(ct, estimator, simulator):
    truths = [view(ct, 170, 5, 0), view(ct, 85, -10, 4, mirrored=True, sod=700)]
    ras_from_lab = np.eye(4)
    ras_from_lab[:3, :3], ras_from_lab[:3, 3] = Rotation.from_rotvec([1, 2, -0.5]).as_matrix(), (300, 20, -90)
    calibrations = [
        Camera.from_projection(t.projection @ ras_from_lab, t.image_size, t.pixel_spacing) for t in truths
    ]
    results = estimator.estimate_together(
        [Radiograph(shoot(simulator, t).pixels) for t in truths], calibrations
    )
    for result, truth in zip(results, truths, strict=True):
        assert_found(result, truth, ct)
        assert spatial_error(result.camera, truth, ct.points_above(0)) < 0.3


@pytest.mark.parametrize("fault", ["swapped", "turned", "shifted"])
def test_one_good_view_does_not_vouch_for_a_camera_that_is_wrong(ct, estimator, simulator, fault):
    first, second = truths = [view(ct, 170, 5, 0), view(ct, 85, -10, 4)]
    rig = {
        "swapped": [second, first],
        "turned": [first, view(ct, 100, -10, 4)],
        "shifted": [first, replace(second, source=second.source + np.array([0, 0, 20]))],
    }[fault]
    for result in estimator.estimate_together([shoot(simulator, t) for t in truths], rig):
        assert result.verdict == "ambiguous"
        assert re.match(r"X-ray [12] matches better elsewhere", result.reason)
        assert result.confidence < 0.1


def test_a_run_is_doubted_only_while_one_of_its_cameras_is_at_odds(ct, estimator, simulator):
    rig = [view(ct, 170, 5, 0), view(ct, 85, -10, 4), view(ct, 130, 25, 0), view(ct, 40, -20, 0)]
    good = [shoot(simulator, camera) for camera in rig]
    knocked = [*good[:3], shoot(simulator, view(ct, 55, -20, 0))]
    tracker = estimator.tracker(rig)
    verdicts = [tracker.follow(frames)[3].verdict for frames in (good, knocked, knocked, good)]
    assert verdicts == ["reliable", "ambiguous", "ambiguous", "reliable"]


def test_tracking_follows_a_run_and_recovers_from_a_jump(ct, estimator, simulator):
    truths = [view(ct, primary, 5, 0) for primary in (20, 22, 25, 27, -95, -93)]
    for result, truth in zip(estimator.track(shoot(simulator, t) for t in truths), truths, strict=True):
        assert_found(result, truth, ct)


def test_two_cameras_follow_a_run_without_searching_each_frame(ct, estimator, simulator):
    rig, steps = [view(ct, 170, 5, 0), view(ct, 85, -10, 4, mirrored=True)], []
    rig[0] = replace(rig[0], intrinsics=rig[0].intrinsics + np.diag([4, 0], 1))  # skewed, as a DLT's is
    tracker = estimator.tracker(rig)
    for frame in range(3):
        turn = Rotation.from_rotvec(frame * np.array([1, -0.5, 2]), degrees=True).as_matrix()
        truths = Candidate(tuple(rig), (1, 1)).carried(turn, ct.centre, 2.0 * frame).cameras
        steps.clear()
        results = tracker.follow([shoot(simulator, t) for t in truths], lambda _, step: steps.append(step))
        assert ("Searching" in steps) == (frame == 0)
        for result, truth in zip(results, truths, strict=True):
            assert_found(result, truth, ct)
            assert spatial_error(result.camera, truth, ct.points_above(0)) < 0.4


@pytest.mark.full
def test_the_torch_back_end_searches_and_refines_to_the_same_pose(ct, estimator, simulator, monkeypatch):
    # On a GPU, numpy could not read a tensor by itself.
    monkeypatch.setattr("torch.Tensor.__array__", lambda *_, **__: pytest.fail("numpy was handed a tensor"))
    truth = view(ct, -110, 48, 140)
    radiograph = shoot(simulator, truth, CLUTTER)
    result = Estimator(ct, backend="torch").estimate(radiograph)
    assert_found(result, truth, ct)
    assert spatial_error(result.camera, estimator.estimate(radiograph).camera, ct.points_above(0)) < 0.1


def test_two_parts_that_have_turned_against_each_other(ct):
    upper = np.zeros(ct.voxels.shape, bool)
    upper[70:] = True
    pivot, turn = ct.centre, np.eye(4)
    turn[:3, :3] = Rotation.from_rotvec([0, 6, 0], degrees=True).as_matrix()
    turn[:3, 3] = pivot - turn[:3, :3] @ pivot
    truth = view(ct, 170, 5, 0)
    parts = [
        Volume(np.where(mask, ct.voxels, -1000), t @ ct.ras_from_ijk)
        for mask, t in ((~upper, np.eye(4)), (upper, turn))
    ]
    pixels = sum(Estimator(part).renderer.render(truth) for part in parts)
    masks = {"lower": Volume(~upper, ct.ras_from_ijk), "upper": Volume(upper, ct.ras_from_ijk)}
    results = BoneEstimator(ct, masks).estimate(Radiograph(pixels, truth.pixel_spacing, truth.sdd))
    assert geodesic_degrees(results["lower"].rotation, truth.rotation) < 0.5
    (joint,) = joints(results)
    assert (joint.fixed, joint.moving, joint.verdict) == ("lower", "upper", "reliable")
    assert joint.about_ras == pytest.approx((0, 6, 0), abs=0.5)


def test_a_dropped_estimator_frees_its_memory_at_once(ct, simulator):
    estimator = Estimator(ct)
    gc.disable()
    try:
        estimator.estimate(shoot(simulator, view(ct, 0, 0, 0)))
        structure = weakref.ref(estimator._structure)
        del estimator
        assert structure() is None
    finally:
        gc.enable()


def test_progress_comes_on_the_callers_thread_and_can_cancel(ct, estimator, simulator):
    radiograph, calls = shoot(simulator, view(ct, 0, 0, 0)), []

    def cancel_at_the_third(done, step):
        calls.append((threading.get_ident(), done))
        if len(calls) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        estimator.estimate(radiograph, cancel_at_the_third)
    threads, shares = zip(*calls, strict=True)
    assert set(threads) == {threading.get_ident()}
    assert list(shares) == sorted(shares)
    assert_found(estimator.estimate(radiograph), view(ct, 0, 0, 0), ct)


@pytest.mark.parametrize(("value", "cause"), [(-1000, "only air"), (0, "blank")])
def test_an_empty_volume_is_refused(value, cause):
    with pytest.raises(InputError, match=cause):
        Estimator(Volume(np.full((20, 20, 20), value, np.int16), np.eye(4)))


@pytest.mark.parametrize(("value", "offset", "cause"), [(0, 0, "empty"), (1, 5000, "outside the CT")])
def test_a_useless_mask_is_refused(ct, value, offset, cause):
    placement = ct.ras_from_ijk.copy()
    placement[0, 3] += offset
    with pytest.raises(InputError, match=cause):
        Estimator(ct, mask=Volume(np.full((9, 9, 9), value), placement))


@pytest.mark.full
def test_a_mask_of_one_voxel_gives_no_reliable_pose(ct, simulator):
    mask, truth = (
        np.zeros(ct.voxels.shape, bool),
        view(ct, 0, 0, 0, image_size=(40, 40), pixel_spacing=(4, 4)),
    )
    mask[tuple(ct.size[::-1] // 2)] = True
    estimator = Estimator(ct, mask=Volume(mask, ct.ras_from_ijk))
    assert estimator.refine(shoot(simulator, truth), truth).verdict != "reliable"


def test_noise_fails(estimator):
    noise = np.random.default_rng(0).normal(size=(200, 200))
    result = estimator.estimate(Radiograph(noise, (2.0, 2.0), 1000.0, mirrored=False))
    assert result.verdict == "failed"
    assert result.confidence < 0.1


@pytest.mark.full
def test_a_round_shaft_is_not_reliable():
    radius = np.hypot(*(np.indices((60, 60)) - 29.5))
    shaft = np.tile(np.select([radius < 4, radius < 7, radius < 26], [100, 1200, 30], -1000), (120, 1, 1))
    ct = Volume(shaft.astype(np.int16), np.diag([2.0, 2, 2, 1]))
    camera = Camera.from_c_arm(20, 0, 30, isocentre=ct.centre, image_size=(200, 200), pixel_spacing=(1, 1))
    result = Estimator(ct).estimate(replace(shoot(Simulator(ct), camera), mirrored=False))
    assert result.verdict == "ambiguous"
    assert result.alternatives

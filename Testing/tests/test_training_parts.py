"""The parts of the training loop, each against an answer known without it."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.transform import Rotation

from xraypose import Camera, InputError, Volume
from xraypose.geometry.rotations import c_arm_from_rotation, rotation_from_c_arm
from xraypose.threads import ignore_progress
from xraypose_training.schedule import Schedule
from xraypose_training.settings import Settings, ViewRange

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.full

from xraypose_training.anatomy import Anatomy  # noqa: E402
from xraypose_training.augment import Augmenter  # noqa: E402
from xraypose_training.grids import class_rotations  # noqa: E402
from xraypose_training.optimizer import _orthogonalised  # noqa: E402
from xraypose_training.patients import Scan, read_scan, split_by_patient  # noqa: E402
from xraypose_training.views import endless_views  # noqa: E402

CPU = torch.device("cpu")
NEAR_AP = ViewRange((150, 210), (-20, 10), (5, 25))


@pytest.mark.parametrize("sampler", ["hopf", "fibonacci", "random", "marsaglia"])
@pytest.mark.parametrize("views", [ViewRange(), NEAR_AP])
def test_classes_cover_the_range_of_views(sampler, views):
    classes, gap = class_rotations(Settings(classes=1000, sampler=sampler, views=views))
    assert len(classes) == pytest.approx(1000, rel=0 if views.everything else 0.1)
    low, high = np.transpose([views.primary, views.secondary, views.roll])
    wanted = rotation_from_c_arm(np.random.default_rng(0).uniform(low, high, (300, 3)))
    nearest = np.degrees(2 * np.arccos(np.abs(wanted.as_quat() @ classes.as_quat().T).max(axis=1)))
    assert nearest.max() < (1.4 if sampler in ("random", "marsaglia") else 1.0) * gap


def test_a_cut_image_shows_beads_where_the_camera_of_its_label_does():
    """Two beads fix the roll and the shift; the zoom is the one unknown."""
    first = Camera.from_c_arm(40, 25, isocentre=(0, 0, 0), image_size=(96, 96), pixel_spacing=(6, 6))
    beads, (rows, columns) = np.array([[30.0, 10, 45], [-40, -25, -5]]), np.indices((96, 96))
    seen = []
    for column, row in first.project(beads):
        view = torch.tensor(np.exp(-((columns - column) ** 2 + (rows - row) ** 2) / 6), dtype=torch.float32)
        augmenter = Augmenter(Settings(), np.random.default_rng(0), CPU)
        geometry = np.tile(first.rotation, (40, 1, 1)), np.full(40, 0.288), np.full(40, 0.5)
        images, rotations = augmenter.cut(view.expand(40, -1, -1), *geometry)
        seen.append([ndimage.center_of_mass(image)[::-1] for image in images.numpy()])
    mirrored = 0
    for rotation, pixels in zip(rotations, np.swapaxes(seen, 0, 1) - 31.5, strict=True):
        rays = (beads - first.source) @ rotation.T
        mirrored += rays[0, 2] < 0  # the opposite view has the beads behind it, in the same order
        slopes = rays[:, :2] / np.abs(rays[:, 2:])
        focal_length = (slopes * pixels).sum() / (slopes**2).sum()
        assert focal_length == pytest.approx(1000 / 6, rel=0.11)
        assert slopes * focal_length == pytest.approx(pixels, abs=0.1)
    assert 0 < mirrored < 12


@pytest.fixture(scope="module")
def anatomy(sample_ct):
    return Anatomy(sample_ct, 48)


def test_views_stay_in_the_range_asked_for(anatomy):
    settings, rng = Settings(views=NEAR_AP, input_size=48, shift=0), np.random.default_rng(0)
    views, augmenter = endless_views([anatomy], settings, rng, None), Augmenter(settings, rng, CPU)
    pixels, *geometry = map(np.array, zip(*(next(views) for _ in range(20)), strict=True))
    for rotation in augmenter.cut(torch.from_numpy(pixels), *geometry)[1]:
        primary, secondary, roll = c_arm_from_rotation(Rotation.from_matrix(rotation))
        assert (abs(primary) >= 150, -20 <= secondary <= 10, 5 <= roll <= 25) == (True, True, True)


@pytest.mark.parametrize(
    ("renderer", "backend", "least"),
    [("cone", "torch", 0.999), ("fourier", None, 0.85), ("additive", None, 0.85)],
)
def test_other_renderers_give_the_same_views(anatomy, renderer, backend, least):
    settings = Settings(input_size=48)
    usual = endless_views([anatomy], settings, np.random.default_rng(0), None)
    other = endless_views([anatomy], replace(settings, renderer=renderer), np.random.default_rng(0), backend)
    for _ in range(6):
        assert np.corrcoef(next(usual).pixels.ravel(), next(other).pixels.ravel())[0, 1] > least


def test_a_body_keeps_its_place_however_the_ct_is_stored_and_can_lose_its_table():
    k, j, i = np.indices((40, 60, 70))
    voxels = np.where(np.hypot((i - 35) / 25, (j - 34) / 18) < 1, 0, -1000)
    voxels[:, 6:8, 8:62] = 200
    voxels[np.sqrt((i - 45) ** 2 + (j - 30) ** 2 + (k - 12) ** 2) < 4] = 1500
    ras_from_ijk = np.diag([3.0, 3, 4, 1])
    swapped = ras_from_ijk @ np.array([[0, 0, -1, 69], [0, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1]])
    for ct in (Volume(voxels, ras_from_ijk), Volume(voxels.T[::-1], swapped)):
        for table in (True, False):
            body = Anatomy(ct, 48).variant(np.random.default_rng(0), 0, table=table, whole=False)
            assert body.points_above(750, 99).mean(axis=0) == pytest.approx([135, 90, 48], abs=1)
            assert (body.points_above(-700, 99)[:, 1].min() < 30) == table


def test_muon_steps_are_nearly_orthogonal():
    matrix = torch.randn(40, 12, generator=torch.Generator().manual_seed(0)) * torch.linspace(0.1, 1, 12)
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    assert torch.linalg.matrix_norm(_orthogonalised(matrix) - left @ right, 2) < 0.35


def test_a_cone_beam_ct_gets_its_air_and_a_label_map_is_refused(tmp_path):
    radius = np.linalg.norm(np.indices((40, 40, 40)) - 19.5, axis=0)
    noise = np.random.default_rng(0).integers(0, 300, radius.shape)
    for name, voxels in (
        ("cone", 7000 * (radius < 12) + noise),
        ("labels", (radius < 12) * (1 + (radius < 6))),
    ):
        sitk.WriteImage(sitk.GetImageFromArray(voxels.astype(np.uint16)), tmp_path / f"{name}.nii")
    anatomy = read_scan(tmp_path / "cone.nii", 32, ignore_progress).anatomy
    ball = anatomy.variant(np.random.default_rng(0), 0, table=True, whole=False)
    assert (ball.voxels > -500).sum() * ball.spacing.prod() == pytest.approx(4 / 3 * np.pi * 12**3, rel=0.1)
    with pytest.raises(InputError, match=r"labels\.nii: this is a mask or a label map"):
        read_scan(tmp_path / "labels.nii", 32, ignore_progress)


def test_a_patient_is_never_on_both_sides_of_the_split():
    scans = [Scan(None, f"ct{n}", n // 2) for n in range(20)]
    training, held_out = split_by_patient([*scans, *scans[:3]], [], 0.2, 5)
    assert (len(training), len(held_out)) == (16, 4)
    assert not {scan.patient for scan in training} & {scan.patient for scan in held_out}
    assert split_by_patient(scans[::-1], [], 0.2, 5) == (training, held_out)
    assert split_by_patient(scans[:4], [], 0.2, 5)[1] == []
    with pytest.raises(InputError, match="both"):
        split_by_patient(scans[:3], scans[3:4], 0.2, 5)


def test_with_no_budget_training_cools_down_once_validation_stalls():
    schedule, settings = Schedule(), Settings()
    while schedule.done(settings) is None:
        schedule.step += 50
        schedule.note_validation(max(2, 8 - schedule.step / 100))
    assert (schedule.step, schedule.rate(settings)) == (1000, pytest.approx(1))
    schedule.step = 1500
    assert (schedule.done(settings), schedule.rate(settings)) == (1, 0)

"""`xraypose estimate` with masks, calibrated views, runs and points."""

import csv
import json
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from scipy.spatial.transform import Rotation

import xraypose
from manual.stand_ins import save_volume
from xraypose import Camera, Estimator, Result
from xraypose.cli import main
from xraypose.estimate import evaluation
from xraypose.estimate.batch import estimate_files
from xraypose.estimate.cases import Conditions
from xraypose.estimate.cohort import solver
from xraypose.geometry.metrics import projected_error
from xraypose.io.result import Uncertainty
from xraypose.io.result_files import write_camera
from xraypose.sample import SAMPLE_CT_PATH as CT

GEOMETRY = {"sdd": 1000, "pixel_spacing": (2.5, 2.5)}
BARS = Uncertainty((1, 2, 3), (4, 5, 6))


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def estimate(line):
    words = [str(CT) if word == "CT" else word for word in line.split()]
    try:
        return main(["estimate", *words, "--out", "out"])
    except SystemExit as stop:
        return stop.code


def table(name, *columns):
    rows = csv.DictReader(Path("out", name).read_text("utf-8-sig").splitlines())
    return [tuple(row[column] for column in columns) for row in rows]


def save(path, *frames):
    Path(path).parent.mkdir(exist_ok=True)
    first, *rest = map(Image.fromarray, frames)
    first.save(path, save_all=True, append_images=rest)


def numbered(path, *numbers):
    save(path, *(np.eye(16, dtype=np.uint8) * number for number in numbers))


def view(ct, primary):
    return Camera.from_c_arm(primary, 10, isocentre=ct.centre, image_size=(160, 140), **GEOMETRY)


def assert_found(name, truth, ct):
    assert projected_error(xraypose.read_camera(f"out/{name}.json"), truth, ct.points_above(200)) < 1.5


@pytest.fixture
def calls(monkeypatch):
    """With the search replaced, a list of the images' numbers for each search, track or set of views.

    A bone's answer is turned about S by as many degrees as it has voxels.
    """

    def answer(self, radiograph):
        camera = Camera.from_view("AP", isocentre=self.ct.centre, image_size=radiograph.image_size)
        turn = Rotation.from_euler("z", (self.renderer.ct.voxels > -1000).sum() % 512, degrees=True)
        camera = replace(camera, rotation=camera.rotation @ turn.as_matrix())
        return Result(camera, "reliable", "Why.", 0.9, 0.5, False, (), {"sdd": 987.0}, ("sdd",), BARS)

    def together(self, radiographs, *_, **__):
        found.append([int(each.pixels[0, 0]) for each in radiographs])
        return [answer(self, each) for each in radiographs]

    def tracker(self, cameras):
        def follow(radiographs, _):
            if not numbers:
                found.append(numbers)
            numbers.extend(int(each.pixels[0, 0]) for each in radiographs)
            return [answer(self, each) for each in radiographs]

        numbers = []
        return SimpleNamespace(follow=follow)

    found = []
    monkeypatch.setattr(Estimator, "estimate", lambda self, image, *_, **__: together(self, [image])[0])
    monkeypatch.setattr(Estimator, "estimate_together", together)
    monkeypatch.setattr(Estimator, "tracker", tracker)
    monkeypatch.setattr(solver, "overlay_of", lambda *_: Image.new("RGB", (50, 20)))
    monkeypatch.setattr("xraypose.cli.workers._ALL_CORES", 1)
    voxels = np.full((8, 8, 16), 100, np.int16)
    voxels[0] = -1000
    sitk.WriteImage(sitk.GetImageFromArray(voxels), "ct.nrrd")
    bones = np.zeros(voxels.shape, np.uint8)
    for label in range(1, 11):
        bones[3, :, :][np.unravel_index(np.arange(label) + 11 * label, (8, 16))] = label
    sitk.WriteImage(sitk.GetImageFromArray(bones), "bones.nrrd")
    for name, primary in (("a", 0), ("b", 90)):
        write_camera(f"{name}.json", Camera.from_c_arm(primary, isocentre=(0, 0, 0), image_size=(16, 16)))
    return found


def test_each_bone_gets_its_files_and_each_pair_its_angle(calls):
    numbered("film.tif", 1)
    Path("out").mkdir()
    Path("out/joints.csv").write_text("mine")
    assert estimate("ct.nrrd film.tif --mask bones.nrrd") == 0
    assert sorted(table("summary.csv", "result", "bone")) == sorted(
        (f"film.{n}.json", f"{n}") for n in range(1, 11)
    )
    assert all(Path(f"out/film.10.{suffix}").exists() for suffix in ("tfm", "png"))
    joints = np.array(table("joints-1.csv", "fixed", "moving", "degrees", "about_s"), float)
    assert len(joints) == 45
    assert joints[:, 2] == pytest.approx(joints[:, 1] - joints[:, 0]) == joints[:, 3]
    calls.clear()
    assert estimate("ct.nrrd film.tif --mask bones.nrrd") == 0
    assert (calls, len(table("joints-1.csv")), Path("out/joints.csv").read_text()) == ([], 45, "mine")


def test_one_region_gives_the_usual_files_with_error_bars(calls, capsys):
    numbered("film.tif", 1)
    assert estimate("ct.nrrd film.tif --mask bones.nrrd --labels 3") == 0
    columns = ("result", "bone", "estimated", "uncertainty_degrees_y", "uncertainty_millimetres_z")
    assert table("summary.csv", *columns) == [("film.json", "3", "sdd", "2", "6")]
    assert not Path("out/joints.csv").exists()
    out = capsys.readouterr().out
    assert "Estimated: sdd 987 mm." in out
    assert "4.00, 5.00, 6.00 mm" in out


def test_a_run_is_tracked_past_a_bad_frame_and_resumes(calls):
    numbered("run.tif", 1, 2, 0, 4, 5)
    assert estimate("ct.nrrd run.tif") == 1
    for frame in (3, 4):
        Path(f"out/run.frame000{frame}.json").unlink()
    estimate("ct.nrrd run.tif")
    assert calls == [[1, 2, 4, 5], [4, 5]]
    estimate("ct.nrrd run.tif --no-track")
    assert calls[2:] == [[1], [2], [4], [5]]


def test_numbered_files_are_one_run_in_the_order_of_their_numbers(calls):
    for number in (8, 9, 10):
        numbered(f"run/f{number}.tif", number)
    outcomes = estimate_files("ct.nrrd", ["run"], "out", as_run=True)
    assert (calls, [each.files.json.stem for each in outcomes]) == ([[8, 9, 10]], ["f8", "f9", "f10"])


def test_views_are_tracked_together_bone_by_bone(calls, capsys):
    numbered("left/run.tif", 1, 2)
    numbered("right/run.tif", 3, 4)
    options = {"cameras": ["a.json", "b.json"], "masks": ["bones.nrrd"], "labels": [1, 2]}
    first, again = (estimate_files("ct.nrrd", ["left", "right"], "out", **options) for _ in range(2))
    assert calls == [[1, 3, 2, 4], [1, 3, 2, 4]]
    paths = {each.files.json.name: each.path for each in first}
    assert paths == {each.files.json.name: each.path for each in again if each.kept}
    assert (len(paths), paths["right_run.frame0001.2.json"]) == (8, Path("right/run.tif"))
    assert table("joints.csv", "frame", "degrees") == [("0", "1.0"), ("1", "1.0")]
    numbered("short.tif", 5)
    assert estimate("ct.nrrd short.tif --cameras a.json") == 0
    estimate("ct.nrrd left right --cameras a.json b.json --no-track")
    assert calls[-2:] == [[1, 3], [2, 4]]
    assert estimate("ct.nrrd left/run.tif short.tif --cameras a.json b.json") == 1
    assert "short.tif: this view has 1 frames, but the first has 2" in capsys.readouterr().err


def test_a_table_may_give_each_row_a_mask(calls):
    numbered("1.tif", 1)
    numbered("2.tif", 2)
    Path("t.csv").write_text("ct,xray,mask\nct.nrrd,1.tif,gone.nrrd\nct.nrrd,2.tif,bones.nrrd\n")
    assert estimate("t.csv --labels 4") == 1
    assert table("summary.csv", "image", "bone", "verdict") == [
        ("2.tif", "4", "reliable"),
        ("1.tif", "", "refused"),
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("CT x y --cameras a", "one file for each X-ray"),
        ("CT x y --cameras a a", "its own camera"),
        ("CT x --cameras a --start b", "--cameras cannot be used with --start"),
        ("CT x --run --points p", "--run cannot be used with --points"),
        ("CT x --mask m --model n", "--model cannot be used with --mask"),
        ("CT x --labels 1", "there is none"),
        ("CT x --points F.mrk.json", "a table for each X-ray"),
        ("t.csv --run", "each XRAY to be named"),
    ],
)
def test_options_that_make_no_sense_together(capsys, line, cause):
    assert estimate(line) == 2
    assert cause in capsys.readouterr().err.splitlines()[-1]
    assert not Path("out").exists()


def test_evaluate_passes_on_its_conditions(calls, monkeypatch):
    def evaluate(ct, count, seed, conditions, progress):
        calls.append(conditions)
        raise KeyboardInterrupt

    monkeypatch.setattr(evaluation, "evaluate", evaluate)
    main(
        [
            "evaluate",
            "ct.nrrd",
            "--motion",
            "6",
            "--mirrored",
            "0.5",
            "--negative",
            "0.3",
            "--field",
            "0.5",
            "1",
        ]
    )
    assert calls == [Conditions(motion=6, mirrored=0.5, negative=0.3, field=(0.5, 1))]


def test_two_views_give_the_cts_pose_in_the_calibrations_frame(sample_ct):
    lab_from_ras = np.eye(4)
    lab_from_ras[:3] = np.column_stack([Rotation.from_rotvec([1, 2, 0.5]).as_matrix(), (30, -700, 90)])
    truths = {"a": view(sample_ct, 20), "b": view(sample_ct, -60).with_mirror(True)}
    for sign, (name, truth) in zip((-3, 1), truths.items(), strict=True):
        save(f"{name}.tif", xraypose.Renderer(sample_ct).render(truth))
        projection = sign * truth.projection @ np.linalg.inv(lab_from_ras)
        camera = {"projection": projection.tolist(), "image_size": [160, 140], "pixel_spacing": [2.5, 2.5]}
        Path(f"{name}.json").write_text(json.dumps(camera))
    assert estimate("CT a.tif b.tif --cameras a.json b.json") == 0
    for name, truth in truths.items():
        assert_found(name, truth, sample_ct)
        found = json.loads(Path(f"out/{name}.json").read_text())
        errors = (found["calibration_from_ras"] - lab_from_ras) @ np.c_[sample_ct.corners, np.ones(8)].T
        assert (np.abs(errors).max() < 1, found["assumed"]) == (True, {})


@pytest.mark.parametrize("count", [1, 2])
def test_autoscopers_cameras_are_solved_whatever_the_detectors_size(sample_ct, count):
    """A mouse before a 64 mm detector. Its camera file gives no pixel size, so the detector is a guess."""
    ras_from_ijk = np.diag([0.12, 0.12, 0.12, 1]) @ sample_ct.ras_from_ijk
    # One camera alone knows only its frame's origin. Two know where their views cross.
    ras_from_ijk[:3, 3] += 200 * (count - 1) - 0.12 * sample_ct.centre
    mouse = xraypose.Volume(sample_ct.voxels, ras_from_ijk)
    save_volume("mouse.nrrd", mouse, mouse.voxels)
    rig = {"sod": 150, "sdd": 200, "image_size": (160, 160), "pixel_spacing": (0.4, 0.4)}
    truths = [Camera.from_c_arm(angle, 10, isocentre=mouse.centre, **rig) for angle in (20, -60)[:count]]
    for number, truth in enumerate(truths):
        save(f"{number}.tif", xraypose.Renderer(mouse).render(truth))
        xraypose.export_camera(truth, "autoscoper", ".", str(number))
    cameras = [f"{number}.autoscoper.txt" for number in range(count)]
    outcomes = estimate_files("mouse.nrrd", ["0.tif", "1.tif"][:count], "out", cameras=cameras)
    for outcome, truth in zip(outcomes, truths, strict=True):
        assert (outcome.result.verdict, [*outcome.result.assumed]) == ("reliable", ["pixel_spacing", "sdd"])
        assert outcome.result.source == pytest.approx(truth.source, abs=1)


def test_a_real_run(sample_ct):
    truths, renderer = [view(sample_ct, primary) for primary in (20, 22, 24)], xraypose.Renderer(sample_ct)
    save("run.tif", *map(renderer.render, truths))
    assert estimate("CT run.tif --sdd 1000 --pixel-spacing 2.5") == 0
    for frame, truth in enumerate(truths):
        assert_found(f"run.frame000{frame}", truth, sample_ct)


def test_points_start_the_refinement(sample_ct, capsys):
    truth = view(sample_ct, 130)
    save("film.tif", xraypose.Renderer(sample_ct).render(truth))
    points = sample_ct.centre + np.array([[90, 20, 80], [-80, -30, 60], [10, 40, -70], [-50, 50, -20]])
    for scale, status in ((10, 1), (1, 0)):
        rows = np.c_[truth.project(points).round() * scale, points]
        np.savetxt("p.csv", rows, "%.3f", ",", header="column,row,R,A,S", comments="")
        assert estimate("CT film.tif --sdd 1000 --pixel-spacing 2.5 --points p.csv") == status
    assert "point 1 lies outside the X-ray's 160x140 pixels" in capsys.readouterr().err
    assert_found("film", truth, sample_ct)


@pytest.mark.full
def test_real_bones_on_a_coarser_grid_have_not_turned(sample_ct):
    truth = view(sample_ct, 170)
    save("film.tif", xraypose.Renderer(sample_ct).render(truth))
    grid = sitk.Shrink(sitk.ReadImage(CT), (3, 3, 3))
    halves = np.ones(grid.GetSize()[::-1], np.uint8)
    halves[len(halves) // 2 :] = 2
    (image := sitk.GetImageFromArray(halves)).CopyInformation(grid)
    sitk.WriteImage(image, "halves.nii.gz")
    assert estimate("CT film.tif --sdd 1000 --pixel-spacing 2.5 --mask halves.nii.gz") == 0
    assert_found("film.2", truth, sample_ct)
    ((degrees, verdict),) = table("joints.csv", "degrees", "verdict")
    assert (float(degrees) < 1, verdict) == (True, "reliable")

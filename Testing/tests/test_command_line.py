"""The commands, as a user calls them."""

import csv
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

import xraypose
from dicom_writer import write_dicom
from xraypose.cli import main
from xraypose.estimate.batch import estimate_files
from xraypose.geometry.metrics import geodesic_degrees, projected_error
from xraypose.render.fourier import INTERPOLATIONS
from xraypose.sample import SAMPLE_CT_PATH as CT

COMMAND = [sys.executable, "-m", "xraypose"]


@pytest.fixture
def call(capsys, tmp_path, monkeypatch):
    """Runs a command line in an empty folder. Gives the exit status, the output and the error output."""
    monkeypatch.chdir(tmp_path)

    def run(line, ct=CT):
        try:
            status = main([str(ct) if word == "CT" else word for word in line.split()])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def scene(sample_ct):
    """A camera with nothing square or central about it, and its 12-bit X-ray."""
    geometry = {"image_size": (240, 150), "pixel_spacing": (1.6, 2.4), "principal_point": (105, 80)}
    camera = xraypose.Camera.from_c_arm(
        -40, 15, 10, isocentre=sample_ct.centre, sdd=1150, mirrored=True, **geometry
    )
    pixels = xraypose.Simulator(sample_ct).simulate(camera, np.random.default_rng(0))
    return camera, np.rint(pixels * 4095).astype(np.uint16)


@pytest.fixture
def bead(tmp_path):
    """A 60 mm cube of air about the origin, with an 8 mm cube of water at R 10, S 20."""
    voxels = np.full((30, 30, 30), -1000, np.int16)
    voxels[23:27, 13:17, 8:12] = 0
    image = sitk.GetImageFromArray(voxels)
    image.SetSpacing((2, 2, 2))
    image.SetOrigin((-29, -29, -29))
    sitk.WriteImage(image, tmp_path / "bead.nrrd")
    return tmp_path / "bead.nrrd"


def pixels_of(path):
    return sitk.GetArrayFromImage(sitk.ReadImage(path))


def centroid(image):
    return [(image * index).sum() / image.sum() for index in np.indices(image.shape)[::-1]]


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def assert_found(path, truth, ct):
    camera = xraypose.read_camera(path)
    assert camera.mirrored == truth.mirrored
    assert geodesic_degrees(camera.rotation, truth.rotation) < 1
    assert projected_error(camera, truth, ct.points_above(200)) < 2


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True
    )
    assert done.returncode == 0
    assert all(name in done.stdout for name in ("demo", "estimate", "render", "export", "evaluate"))
    assert not re.search("numpy|scipy|SimpleITK|pydicom|PIL|matplotlib|tqdm|numba", done.stderr)


@pytest.mark.parametrize("command", ["demo", "estimate", "render", "export", "evaluate"])
def test_each_command_has_help(call, command):
    status, out, _ = call(f"{command} --help")
    assert status == 0
    assert "--out" in out


def test_render_offers_every_interpolation(call):
    assert "{" + ",".join(INTERPOLATIONS) + "}" in call("render --help")[1]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "required"),
        ("estimate CT a.png", "--out"),
        ("estimate CT a.png --out o --sdd -5", "--sdd: must be a number"),
        ("estimate CT a.png --out o --sdd nan", "--sdd: must be a number"),
        ("estimate CT a.png --out o --pixel-spacing 1,5", "not '1,5'"),
        ("render CT --out a.bmp", "must end in"),
        ("render CT --out a.png --view top", "choose from AP"),
        ("render CT --out a.png --view AP --angles 3", "not allowed with"),
        ("render CT --out a.png --camera c.json --sdd 900", "--sdd cannot go with --camera"),
        ("render CT --out a.png --padding 2", "need --method fourier"),
        ("render CT --out a.png --sod 1000 --sdd 750", "are they swapped"),
        ("render CT --out a.png --size 10.5", "whole number"),
        ("evaluate CT --cases 0", "--cases"),
        ("estimate CT --out o", "at least one XRAY"),
        ("estimate CT --out o a.png --fast", "unrecognized"),
        ("export a.json --to dicom --out o", "needs --ct"),
        ("export a.json --to blender --out o", "invalid choice"),
    ],
)
def test_a_wrong_call_exits_with_2(call, tmp_path, line, cause):
    status, _, err = call(line)
    assert status == 2
    assert cause in err.splitlines()[-1]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("estimate CT absent.png --out o", "absent.png: no such file"),
        ("estimate CT cut.png --out o", "cut.png: the file is damaged or truncated"),
        ("estimate CT blank.png --out o", "blank.png: the image is blank"),
        ("estimate good.png good.png --out o", "good.png: a CT must be a 3D volume"),
        ("estimate air.nii good.png --out o", "air.nii: the CT holds only air"),
        ("estimate CT good.png --out blank.png", "blank.png: this is a file, not a folder"),
        ("render air.nii --out o/a.png", "air.nii: the CT holds only air"),
        ("render air.nii --out air.nii", "air.nii: this is an input"),
        ("render CT --camera good.png --out o/a.png", "good.png: this is not a result"),
        ("evaluate air.nii --out o", "air.nii: the CT holds only air"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(call, tmp_path, scene, line, message):
    Image.fromarray(scene[1]).save("good.png")
    Path("cut.png").write_bytes(Path("good.png").read_bytes()[:5000])
    Image.new("L", (64, 64)).save("blank.png")
    sitk.WriteImage(sitk.GetImageFromArray(np.full((9, 9, 9), -1000, np.int16)), "air.nii")
    status, out, err = call(line)
    assert (status, out, len(err.splitlines())) == (1, "", 1)
    assert err.startswith(f"xraypose: {message}")
    assert sum(path.is_file() for path in tmp_path.rglob("*")) == 4


def test_what_libraries_print_does_not_reach_the_user(tmp_path, bead):
    sitk.WriteImage(sitk.ReadImage(bead), ct := tmp_path / "ct.mha")
    ct.write_bytes(ct.read_bytes()[:-99])
    done = subprocess.run(
        [*COMMAND, "render", ct, "--out", tmp_path / "a.png"], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (1, f"xraypose: {ct}: the file is damaged or truncated\n")


def test_one_scene_saved_in_several_ways_gives_one_pose_despite_a_bad_image(call, tmp_path, scene, sample_ct):
    truth, pixels = scene
    Image.fromarray(pixels).save("a.png")
    original = Path("a.png").read_bytes()
    Image.fromarray((255 - pixels // 16).astype(np.uint8)).convert("RGB").save("negative.jpg", quality=95)
    wrong = {"ImagerPixelSpacing": [1, 1], "DistanceSourceToDetector": 700}
    write_dicom(Path("1.2.7"), 4095 - pixels, PhotometricInterpretation="MONOCHROME1", **wrong)
    options = "--sdd 1150 --sod 800 --principal-point 105 80 --out . --pixel-spacing 1.6 2.4"
    status, out, err = call(f"estimate {options} CT a.png absent.png negative.jpg 1.2.7 a.png")
    assert (status, len(err.splitlines())) == (1, 1)
    assert "3 of 4" in out
    assert [row["result"] for row in rows_of("summary.csv")] == ["1.2.7.json", "a.json", "negative.json", ""]
    for name in ("a", "negative", "1.2.7"):
        assert_found(f"{name}.json", truth, sample_ct)
    assert xraypose.read_result("negative.json").inverted
    assert Path("a.png").read_bytes() == original
    for path in tmp_path.glob("1.2.7.*"):
        assert b"secret" not in path.read_bytes().lower()


def test_each_frame_gets_a_result_and_the_mirror_can_be_forced(call, scene):
    tags = {"ImagerPixelSpacing": [2.4, 1.6], "DistanceSourceToDetector": 1150}
    write_dicom(Path("run.dcm"), np.stack([0 * scene[1], scene[1][:, ::-1]]), **tags)
    status, _, err = call("estimate CT run.dcm --no-mirrored --out o")
    assert status == 1
    assert re.fullmatch(r"xraypose: run.dcm: the image is blank.* \(frame 0\)\n", err)
    names = [f"run.frame0001.{suffix}" for suffix in ("json", "png", "tfm")]
    assert sorted(path.name for path in Path("o").iterdir()) == ["overlays.html", *names, "summary.csv"]
    result = xraypose.read_result("o/run.frame0001.json")
    assert (result.mirrored, list(result.assumed)) == (False, ["principal_point"])


def test_a_cancelled_batch_keeps_and_lists_what_it_finished(tmp_path, scene):
    def progress(done, step):
        reports.append((done, threading.current_thread()))
        if finished:
            raise KeyboardInterrupt

    reports, finished = [], []
    paths = [write_dicom(tmp_path / name, scene[1], ImagerPixelSpacing=[2.4, 1.6]) for name in "ab"]
    with pytest.raises(KeyboardInterrupt):
        estimate_files(CT, paths, tmp_path / "o", {"sdd": 1150, "mirrored": None}, progress, finished.append)
    assert [row["image"] for row in rows_of(tmp_path / "o" / "summary.csv")] == ["a"]
    assert len(list((tmp_path / "o").iterdir())) == 5
    shares, threads = zip(*reports, strict=True)
    assert list(shares) == sorted(shares)
    assert set(threads) == {threading.current_thread()}


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_ctrl_c_ends_with_no_traceback(tmp_path, scene):
    write_dicom(tmp_path / "run", np.stack([scene[1]] * 50), ImagerPixelSpacing=[2.4, 1.6])
    with subprocess.Popen(
        [*COMMAND, "estimate", CT, "absent", "run", "--out", "o"],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # background jobs ignore it
    ) as process:
        assert "absent" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.stderr.read() == "xraypose: interrupted\n"
    assert process.returncode == 130
    assert not list(tmp_path.rglob(".partial*"))


@pytest.mark.parametrize(
    ("view", "pixel"),
    [
        ("", (20, 10)),
        ("--view pa", (60, 10)),
        ("--view PA --mirrored", (20, 10)),
        ("--angles -180 0 180", (60, 50)),
        ("--view left-lateral --isocentre 10 -5 20 --principal-point 30 25", (40, 25)),
        ("--method fourier", (20, 10)),
        ("--method fourier --interpolation sinc --padding 3 --full-resolution", (20, 10)),
    ],
)
def test_a_bead_lands_on_its_pixel(call, bead, view, pixel):
    assert (
        call(f"render CT {view} --sod 500 --sdd 1000 --size 81 61 --pixel-spacing 1 2 --out a.nrrd", bead)[0]
        == 0
    )
    image = pixels_of("a.nrrd")
    assert centroid(image * (image > 0.02)) == pytest.approx(pixel, abs=0.2)
    # Magnified twice, the shadow covers 16 x 16 mm, or 128 pixels. A Fourier view rings round it.
    tolerance = 0.1 if "fourier" in view else 0.02
    assert image[image > 0.005].sum() == pytest.approx(128 * 8 * 0.0192, rel=tolerance)


@pytest.mark.parametrize("suffix", [".nrrd", ".nii.gz", ".mha", ".NRRD"])
def test_a_bare_matrix_of_any_scale_and_sign_renders_line_integrals(call, bead, suffix):
    matrix = np.array([[-1000, -40, 0, 20000], [0, -30, -500, 15000], [0, -1, 0, 500]])
    camera = {"projection": (-0.02 * matrix).tolist(), "image_size": [81, 61], "pixel_spacing": [1, 2]}
    Path("c.json").write_text(json.dumps(camera))
    assert call(f"render CT --camera c.json --out new/a{suffix} --camera-out d.json", bead)[0] == 0
    image = sitk.ReadImage(Path(f"new/a{suffix}").rename(f"a{suffix.lower()}"))
    assert (image.GetPixelID(), image.GetSpacing()) == (sitk.sitkFloat32, (1, 2))
    assert centroid(sitk.GetArrayFromImage(image)) == pytest.approx((20, 10), abs=0.1)
    np.testing.assert_allclose(json.loads(Path("d.json").read_text())["projection"], matrix, atol=1e-6)


@pytest.mark.parametrize(
    "options", ["", "--angles 40 25 10", "--size 100 300", "--pixel-spacing 3", "--sdd 600"]
)
def test_the_default_detector_holds_the_whole_ct(call, sample_ct, options):
    assert call(f"render CT {options} --out a.png --camera-out a.json")[::2] == (0, "")
    camera = xraypose.read_camera("a.json")
    size = np.array(camera.image_size)
    assert 0.98 < np.abs((camera.project(sample_ct.corners) - (size - 1) / 2) / (size / 2)).max() < 1.0001
    picture = np.array(Image.open("a.png"))
    assert 50 < np.median(picture[picture > 0]) < 200


def test_a_realistic_render_is_seeded(call):
    for name, seed in {"a": 1, "b": 1, "c": 2}.items():
        assert call(f"render CT --realistic --seed {seed} --size 64 --out {name}.mha")[0] == 0
    np.testing.assert_array_equal(pixels_of("a.mha"), pixels_of("b.mha"))
    assert (pixels_of("a.mha") != pixels_of("c.mha")).any()


def test_a_camera_that_misses_the_ct_is_remarked_on(call):
    status, _, err = call("render CT --isocentre 0 0 5000 --size 64 --pixel-spacing 1 --out a.png")
    assert status == 0
    assert "fills 0% of the image" in err


def test_the_demo_works_where_it_cannot_write(call):
    Path("xraypose-demo").touch()  # stops even root
    status, out, err = call("demo")
    assert (status, err) == (0, "")
    degrees, millimetres = map(
        float, re.search(r"([\d.]+) degrees, ([\d.]+) mm on the detector", out).groups()
    )
    assert degrees < 0.5
    assert millimetres < 1
    picture = Path(re.search("Picture +(.*)", out)[1])
    assert Image.open(picture).width > 1000
    shutil.rmtree(picture.parent)


def test_evaluate_prints_what_its_table_holds(call):
    status, out, err = call("evaluate absent.nii CT --cases 2 --out o")
    assert (status, len(err.splitlines())) == (1, 1)
    angles = [float(row["angle"]) for row in rows_of("o/cases.csv")]
    assert len(angles) == 2
    assert float(re.search(r"Median angle +([\d.]+)", out)[1]) == pytest.approx(np.median(angles), abs=0.006)
    assert re.search(r"Within 30 degrees +100", out)
    assert Image.open("o/accuracy.png").width > 1000


def test_render_writes_no_image_if_its_camera_cannot_be_saved(call):
    Path("file").touch()
    status, _, error = call("render CT --size 16 --out a.png --camera-out file/a.json")
    assert (status, error) == (1, "xraypose: file: this is a file, not a folder\n")
    assert not Path("a.png").exists()

"""A second call into the same folder loses no result, and lists none that has stopped holding."""

import json
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from test_cohorts import VOXELS, ct, estimate, here, made, solved, summary, xray  # noqa: F401 (fixtures)

import xraypose
from xraypose.cli import main
from xraypose.io.companions import companions_of

pytestmark = pytest.mark.usefixtures("solved")


def result(name):
    return json.loads(Path("out", f"{name}.json").read_text())


def run(*numbers):
    first, *others = (Image.fromarray(np.eye(16, dtype=np.uint8) * number) for number in numbers)
    first.save("run.tif", save_all=True, append_images=others)


def test_the_frames_that_a_run_has_lost_leave_the_tables_for_good():
    ct("ct.nii")
    run(10, 20, 30)
    estimate("ct.nii", "run.tif", "--no-track")
    run(70, 80)
    estimate("ct.nii", "run.tif", "--no-track")
    xray("other.png", 90)
    estimate("ct.nii", "other.png")
    assert summary("frame", "confidence") == [("", "0.9"), ("0", "0.7"), ("1", "0.8")]
    assert (result("run.frame0002")["superseded"], result("run.frame0002")["confidence"]) == (True, 0.3)
    assert "frame0002" not in Path("out/overlays.html").read_text()


def test_a_film_that_is_now_damaged_is_listed_only_as_refused():
    ct("ct.nii")
    xray("a.png", 90)
    estimate("ct.nii", "a.png")
    Path("a.png").write_bytes(b"\x89PNG nothing more")
    assert estimate("ct.nii", "a.png") == 1
    assert summary("image", "verdict") == [("a.png", "refused")]


def test_a_refused_file_with_no_earlier_result_is_not_read_to_its_end(monkeypatch):
    ct("ct.nii")
    Path("huge.png").write_bytes(b"\x89PNG and gigabytes more")
    monkeypatch.setattr("xraypose.estimate.cohort.stamps.content_of", pytest.fail)
    assert estimate("ct.nii", "huge.png") == 1


def test_a_film_that_is_only_missing_keeps_its_result():
    ct("ct.nii")
    xray("a.png", 90)
    estimate("ct.nii", "a.png")
    Path("a.png").unlink()
    estimate("ct.nii", "a.png")
    assert "superseded" not in result("a")


def test_the_result_of_another_ct_is_set_aside_whole():
    xray("a.png", 90)
    for name in ("pre", "post"):
        ct(f"{name}.nii")
        estimate(f"{name}.nii", "a.png")
    assert summary("result", "ct") == [("a.earlier1.json", "pre"), ("a.json", "post")]
    assert {path.name for path in Path("out").glob("a.*")} == {
        f"{stem}.{suffix}" for stem in ("a", "a.earlier1") for suffix in ("json", "tfm", "png")
    }
    assert result("a.earlier1")["overlay"] == "a.earlier1.png"
    for name in ("pre", "post", "pre"):
        estimate(f"{name}.nii", "a.png", "--sdd", "1200")
    assert summary("result", "ct") == [("a.earlier2.json", "post"), ("a.json", "pre")]
    assert len(list(Path("out").glob("a.*"))) == 6


def test_a_ct_that_was_moved_is_the_same_ct():
    ct("ct.nii")
    xray("a.png", 90)
    estimate("ct.nii", "a.png")
    estimate(str(Path("ct.nii").rename(made("cts/ct.nii"))), "a.png")
    assert summary("result") == [("a.json",)]


def test_names_that_are_swapped_in_a_table_go_to_the_right_xrays():
    ct("ct.nii")
    xray("a.png", 80)
    xray("b.png", 90)
    for first, second in ("12", "21"):
        Path("pairs.csv").write_text(f"ct,xray,result\nct.nii,a.png,S{first}\nct.nii,b.png,S{second}")
        estimate("pairs.csv")
    assert summary("result", "image") == [("S1.json", "b.png"), ("S2.json", "a.png")]


def test_render_and_evaluate_spare_what_they_did_not_write(capsys):
    ct("ct.nii")
    xray("a.png", 90)
    estimate("ct.nii", "a.png")
    Path("out/cases.csv").write_text("case,ct\n")
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    assert main(["render", "ct.nii", "--view", "AP", "--out", "out/a.png"]) == 1
    assert main(["render", "ct.nii", "--view", "AP", "--out", "b.png", "--camera-out", "out/a.json"]) == 1
    assert main(["evaluate", "ct.nii", "--out", "out"]) == 1
    assert capsys.readouterr().err.count("write somewhere else") == 3
    assert before == {path: path.read_bytes() for path in Path("out").iterdir()}


def test_export_tells_one_patients_files_from_anothers_of_the_same_name(capsys):
    for patient, number in (("p1", 80), ("p10", 90)):
        ct(f"s/{patient}/ct.nii")
        xray(f"s/{patient}/ap.png", number)
    estimate("s")
    for patient, notes in (("p1", 0), ("p10", 2)):
        given = ["--ct", f"s/{patient}/ct.nii", "--xray", f"s/{patient}/ap.png"]
        main(["export", "out/p1_ap.json", "--to", "itk", "--out", "exports", *given])
        assert capsys.readouterr().err.count("it was found with") == notes


def test_the_result_of_another_bone_is_set_aside():
    sitk.WriteImage(sitk.GetImageFromArray(np.tile(VOXELS, (4, 4, 4))), "ct.nii")
    sitk.WriteImage(
        sitk.GetImageFromArray((1 + np.indices((32,) * 3)[0] // 16).astype(np.uint8)), "bones.nii"
    )
    xray("a.png", 90)
    for label in "12":
        assert estimate("ct.nii", "a.png", "--mask", "bones.nii", "--labels", label) == 0
    assert summary("result", "bone") == [("a.earlier1.json", "1"), ("a.json", "2")]


def test_a_name_that_is_given_later_is_used():
    ct("ct.nii")
    xray("Smith.png", 90)
    for table in ("ct,xray\nct.nii,Smith.png", "ct,xray,result\nct.nii,Smith.png,S001"):
        Path("pairs.csv").write_text(table)
        estimate("pairs.csv")
    assert summary("result") == [("S001.json",)]


@pytest.mark.parametrize("name", ["ct.mhd", "ct.nhdr"])
def test_new_voxels_behind_the_same_header_are_solved_again(solved, name):  # noqa: F811
    ct(name)
    xray("a.png", 90)
    for _ in range(2):
        estimate(name, "a.png")
    Path("ct.raw").write_bytes(VOXELS[::-1].tobytes())
    estimate(name, "a.png")
    assert solved == [90, 90]


@pytest.mark.parametrize(
    "entry", ["ElementDataFile = s%02d.raw 1 2 1", "ElementDataFile = LIST 2D\r\ns01.raw\r\ns02.raw\r\n"]
)
def test_a_header_may_name_a_file_for_each_slice(entry):
    for name in ("s01.raw", "s02.raw", "small.raw"):
        Path(name).touch()
    Path("ct.mhd").write_text(f"NDims = 3\n{entry}")
    assert companions_of(Path("ct.mhd")) == [Path("s01.raw"), Path("s02.raw")]


def test_a_refused_row_puts_no_folder_into_the_results():
    ct("ct.nii")
    xray("a.png", 90)
    Path("pairs.csv").write_text("ct,xray,points\nct.nii,a.png,Doe_Jane/p.csv\nct.nii,a.png,")
    assert estimate(str(Path("pairs.csv").absolute())) == 1
    assert "row 2: p.csv: no such file" in summary("reason")[1][0]
    assert not any(b"Doe_Jane" in path.read_bytes() for path in Path("out").iterdir())


def test_export_notes_another_ct_and_spares_another_results_transform(capsys):
    ct("ct.nii")
    ct("stranger.nii")
    xray("a.png", 90)
    estimate("ct.nii", "a.png")
    call = ["export", "out/a.json", "--to", "itk", "--out", "out", "--xray", "a.png", "--ct"]
    assert (main([*call, "ct.nii"]), capsys.readouterr().err) == (0, "")
    assert main([*call, "stranger.nii"]) == 0
    assert "found with ct, not with stranger" in capsys.readouterr().err
    before = Path("out/a.tfm").read_bytes()
    with pytest.raises(xraypose.InputError, match="part of another result"):
        xraypose.export_camera(xraypose.Camera.from_view("PA", isocentre=(0, 0, 0)), "itk", "out", "a")
    assert Path("out/a.tfm").read_bytes() == before

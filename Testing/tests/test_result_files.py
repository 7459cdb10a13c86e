"""The JSON, the .tfm, the names, the summary and the overlay."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from xraypose import Camera, InputError, Radiograph, Result, read_camera, read_result
from xraypose.io.overlay import draw_overlay, panel_camera, png_of, shown_box
from xraypose.io.result import Alternative
from xraypose.io.result_files import camera_to_json, result_to_json, tfm_text
from xraypose.io.result_folder import ResultFolder
from xraypose.io.result_names import result_names

GEOMETRY = {"image_size": (160, 96), "pixel_spacing": (0.5, 2.0), "principal_point": (70, 40), "sdd": 1000}
PICTURE = png_of(Image.new("RGB", (4, 4)))


def ap_camera(mirrored=False):
    return Camera.from_view("AP", isocentre=(200, -150, -900), sod=500, mirrored=mirrored, **GEOMETRY)


RESULT = Result(
    ap_camera(),
    "ambiguous",
    "Why, in words.",
    0.5,
    0.7,
    False,
    (Alternative(ap_camera(True), 0.6),),
    {"sdd": 1e3},
)


def summary(folder):
    with (folder / "summary.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(("mirrored", "column"), [(False, 30), (True, 110)])
def test_the_json_projects_a_known_point(mirrored, column):
    content = json.loads(json.dumps(result_to_json(replace(RESULT, camera=ap_camera(mirrored)))))
    # 10 mm to the patient's right and 20 mm up, magnified twice
    u, v, depth = np.array(content["projection"]) @ [210, -150, -880, 1]
    assert (u / depth, v / depth, depth) == pytest.approx((column, 20, 500))
    assert content["source"] == pytest.approx([200, 350, -900])
    np.testing.assert_allclose(content["rotation"], [[-1, 0, 0], [0, 0, -1], [0, -1, 0]], atol=1e-12)
    assert np.abs(content["quaternion"]) == pytest.approx([0, 0.5**0.5, 0.5**0.5, 0])
    assert (content["format"], content["mirrored"], content["image_size"]) == (1, mirrored, [160, 96])
    assert (content["sdd"], content["principal_point"]) == (1000, [70, 40])


@pytest.mark.parametrize(("mirrored", "column", "source_z"), [(False, 30, -1000), (True, 110, 1000)])
def test_simpleitk_takes_lps_points_to_the_radiographs_frame(tmp_path, mirrored, column, source_z):
    (tmp_path / "a.tfm").write_text(tfm_text(ap_camera(mirrored)))
    transform = sitk.AffineTransform(sitk.ReadTransform(str(tmp_path / "a.tfm")))
    assert transform.TransformPoint((-200, -350, -900)) == pytest.approx((35, 80, source_z))
    assert transform.TransformPoint((-220, 650, -860)) == pytest.approx((column * 0.5, 20 * 2.0, 0), abs=1e-9)
    assert np.linalg.det(np.reshape(transform.GetMatrix(), (3, 3))) == pytest.approx(1)


def test_a_written_result_reads_back(tmp_path):
    files = ResultFolder(tmp_path / "new" / "out").write("a", RESULT, PICTURE, image="a.dcm")
    result = read_result(files.json)
    np.testing.assert_allclose(result.projection, RESULT.projection, atol=1e-6)
    assert (result.verdict, result.assumed, result.alternatives[0].camera.mirrored) == (
        "ambiguous",
        {"sdd": 1e3},
        True,
    )
    assert sorted(path.name for path in files.json.parent.iterdir()) == ["a.json", "a.png", "a.tfm"]


def test_a_localizer_stays_a_fan_beam(tmp_path):
    scout = replace(RESULT, camera=replace(ap_camera(), table_axis=1))
    files = ResultFolder(tmp_path).write("a", scout, PICTURE, image="a")
    # magnified across the table, but not along it
    assert read_camera(files.json).project([210, -150, -880]) == pytest.approx((30, 30))


def test_a_result_saved_in_format_1_still_reads():
    """The file is what `xraypose demo` wrote; the truth was LAO 155, cranial 8, roll 5."""
    result = read_result(Path(__file__).parent / "data" / "result_format_1.json")
    assert result.camera.c_arm_angles == pytest.approx((155, 8, 5), abs=0.2)
    assert (result.verdict, result.mirrored, result.camera.image_size) == ("reliable", False, (512, 448))
    assert result.camera.sdd == pytest.approx(1100)
    assert result.estimated == ()
    assert 0 < result.uncertainty.millimetres[0] < result.uncertainty.millimetres[2] < 10


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_three_keys_make_a_camera_in_any_encoding_that_editors_use(tmp_path, encoding):
    content = {
        "projection": (-2 * ap_camera().projection).tolist(),
        "image_size": [160, 96],
        "pixel_spacing": [0.5, 2],
    }
    (tmp_path / "a.json").write_text(json.dumps(content), encoding)
    assert read_camera(tmp_path / "a.json").project([210, -150, -880]) == pytest.approx((30, 20))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"projection": [1,', "not valid JSON .line 1"),
        ('{"image_size": [1, 1]}', "has no projection or pixel_spacing"),
        ("[]", "must be an object"),
        (json.dumps(camera_to_json(ap_camera()) | {"format": 2}), "only format 1"),
        (json.dumps(camera_to_json(ap_camera()) | {"projection": [[1, 2]]}), "projection must be 3x4"),
    ],
)
def test_a_bad_camera_file_is_refused_by_name(tmp_path, text, cause):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(InputError, match=f"a.json: .*{cause}"):
        read_camera(tmp_path / "a.json")


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        ("a/film.DCM a/1.2.840.7 a/x.nii.gz a/y.2.png", "film 1.2.840.7 x y.2"),
        ("left/IM1 right/IM1 right/IM2", "left_IM1 right_IM1 IM2"),
        ("p1/s/x.png p2/s/X.png", "p1_s_x p2_s_X"),
        ("a/x.png a/x.dcm", "x.png x.dcm"),
    ],
)
def test_names(paths, names):
    assert result_names([Path(path) for path in paths.split()]) == names.split()


@given(st.lists(st.sampled_from(["a", "A", "a-1", "a.overlay1", "summary"]), min_size=1, max_size=5))
def test_results_of_one_run_never_share_a_file(tmp_path_factory, names):
    folder = ResultFolder(tmp_path_factory.mktemp("names"))
    (folder.path / "a.png").write_text("someone's")
    written = [
        path.name.lower() for name in names for path in folder.write(name, RESULT, PICTURE, image=name)
    ]
    assert len(set(written)) == 3 * len(names)
    assert (folder.path / "a.png").read_text() == "someone's"


def test_inputs_and_other_pictures_are_kept_but_an_old_result_is_replaced(tmp_path):
    Image.new("RGB", (4, 4)).save(tmp_path / "a.png")
    (tmp_path / "b.json").write_text("an input")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for _ in range(2):
        folder = ResultFolder(tmp_path, [tmp_path / "." / "b.json"])
        assert folder.write("a", RESULT, PICTURE, image="a").overlay.name == "a.overlay1.png"
        assert folder.write("b", RESULT, PICTURE, image="b").json.name == "b-1.json"
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '[{"label": "rib"}]'),
        ("a.json", '{"format": "COCO"}'),
        ("a.json", '{"verdict": "reliable", "familiarity": 1}'),
        ("a.json", "// notes"),
        ("a.tfm", "#Insight Transform File V1.0"),
    ],
)
def test_the_users_own_file_of_the_same_name_is_kept(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    for _ in range(2):
        assert ResultFolder(tmp_path).write("a", RESULT, PICTURE, image="a").json.name == "a-1.json"
    assert (tmp_path / name).read_text() == text


def test_what_a_killed_run_left_is_replaced(tmp_path):
    ResultFolder(tmp_path).write("a", RESULT, PICTURE, image="a").json.unlink()
    assert ResultFolder(tmp_path).write("a", RESULT, PICTURE, image="a").json.name == "a.json"


def test_a_failed_write_leaves_the_earlier_result_whole(tmp_path, monkeypatch):
    def fill_the_disk(path, content):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    ResultFolder(tmp_path).write("a", RESULT, PICTURE, image="a")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(InputError, match=r"a\.png: no space left"):
        ResultFolder(tmp_path).write("a", replace(RESULT, camera=ap_camera(True)), PICTURE, image="a")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_summary_keeps_earlier_rows_and_names_stay_text(tmp_path):
    (tmp_path / "other.json").write_text('{"not": "a result"}')
    for name, verdict in [("=1+1", "failed"), ("é, b", "failed"), ("é, b", "reliable")]:
        folder = ResultFolder(tmp_path)
        folder.write(name, replace(RESULT, verdict=verdict), PICTURE, image=f"{name}.png")
        folder.write_summary()
    rows = summary(tmp_path)
    assert [(row["image"], row["verdict"]) for row in rows] == [
        ("'=1+1.png", "failed"),
        ("é, b.png", "reliable"),
    ]
    assert (float(rows[0]["source_s"]), abs(float(rows[0]["primary_angle"]))) == (-900, 180)


@pytest.mark.parametrize("heading", ["patient,age", "image,frame,result,verdict,confidence,familiarity"])
def test_someone_elses_summary_is_not_replaced(tmp_path, heading):
    (tmp_path / "summary.csv").write_text(f"{heading}\n")
    with pytest.raises(InputError, match="did not write this file"):
        ResultFolder(tmp_path)


def test_the_overlay_shows_a_round_bead_round_with_its_edge_on_it():
    def bead(camera):
        rows, columns = np.indices(camera.image_size[::-1])
        offsets = (np.dstack([columns, rows]) - camera.principal_point) * camera.pixel_spacing
        return (np.linalg.norm(offsets, axis=-1) < 25).astype(np.float32)

    result = replace(RESULT, inverted=True)
    picture = np.array(
        draw_overlay(Radiograph(-bead(RESULT.camera)), bead(panel_camera(RESULT.camera)), result)
    )
    panels = picture[-524:-12].astype(int)
    xray, _, edged = np.array_split(panels, 3, axis=1)
    diameter = 50 * 512 / 192
    assert np.ptp(np.argwhere(xray.min(axis=-1) > 128), axis=0) == pytest.approx([diameter] * 2, abs=5)
    edge = np.argwhere(edged[..., 0] - edged[..., 2] > 100)
    assert np.ptp(edge, axis=0) == pytest.approx([diameter] * 2, abs=5)
    white = np.argwhere(edged.min(axis=-1) > 128)
    assert (edge.min(axis=0) + edge.max(axis=0)) / 2 == pytest.approx(white.mean(axis=0), abs=2)


def test_the_overlay_zooms_in_on_a_small_bone_and_keeps_its_edge_on_it():
    camera = Camera.from_view("AP", isocentre=(0, 0, 0), image_size=(900, 400), pixel_spacing=(0.5, 1))
    centre = np.array([90.0, 0, -60])

    def bead(camera):
        offsets = np.dstack(np.indices(camera.image_size[::-1])[::-1]) - camera.project(centre)
        return (np.linalg.norm(offsets * camera.pixel_spacing, axis=-1) < 20).astype(np.float32)

    assert shown_box(camera, centre + np.array([[-250, 0, -250], [250, 0, 250]])) is None
    box = shown_box(camera, centre + np.array([[-25, 0, -25], [25, 0, 25]]))
    result = replace(RESULT, camera=camera, inverted=False)
    picture = draw_overlay(Radiograph(bead(camera)), bead(panel_camera(camera, box)), result, box)
    edged = np.array_split(np.array(picture)[-524:-12].astype(int), 3, axis=1)[2]
    edge, white = np.argwhere(edged[..., 0] - edged[..., 2] > 100), np.argwhere(edged.min(axis=-1) > 128)
    assert np.ptp(edge, axis=0).min() > 250
    assert (edge.min(axis=0) + edge.max(axis=0)) / 2 == pytest.approx(white.mean(axis=0), abs=2)

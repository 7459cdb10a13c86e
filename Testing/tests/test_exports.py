"""Other programs' formats, read here by their own descriptions rather than by our readers."""

import json
import re
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.transform import Rotation

from dicom_writer import write_dicom
from phantoms import CENTRE, GRIDS, blobs, centroid, torso_on, volume_of
from xraypose import (
    Camera,
    InputError,
    Radiograph,
    Renderer,
    export_camera,
    read_camera,
    read_ct,
    read_radiograph,
)
from xraypose.cli import export, main
from xraypose.estimate.export import FORMATS
from xraypose.geometry.volume import Volume, transform_points
from xraypose.io.result_files import write_camera

DETECTOR = {"image_size": (81, 61), "pixel_spacing": (1, 2), "principal_point": (45, 27), "sdd": 1000}
OFFSET = np.array([10, 0, 20])
CT = volume_of(lambda offsets: blobs(offsets, [OFFSET], 3), GRIDS["left-handed"], (36, 32, 30))
BEAD_RAS = CENTRE + OFFSET
BEAD_LPS = BEAD_RAS * [-1, -1, 1]
XRAY = Radiograph(np.arange(61 * 81.0).reshape(61, 81))
both_ways = pytest.mark.parametrize(("mirrored", "pixel"), [(False, (25, 7)), (True, (65, 7))])


def ap(mirrored=False):
    """The bead is magnified twice: 20 mm to the viewer's left, and 40 mm up."""
    return Camera.from_view("AP", isocentre=CENTRE, sod=500, mirrored=mirrored, **DETECTOR)


def pixel_of(homogeneous):
    return pytest.approx(homogeneous[:2] / homogeneous[2], abs=1e-3)


def test_the_command_offers_every_format():
    assert tuple(FORMATS) == export.FORMATS


@pytest.mark.parametrize("to", FORMATS)
@settings(max_examples=12)
@given(
    angles=st.tuples(*[st.sampled_from([0, 90, 180, -90]) | st.floats(-180, 180)] * 3),
    mirrored=st.booleans(),
)
def test_every_format_reads_back(tmp_path_factory, to, angles, mirrored):
    camera = Camera.from_c_arm(*angles, isocentre=CENTRE, mirrored=mirrored, **DETECTOR)
    path = export_camera(camera, to, tmp_path_factory.getbasetemp(), "back", ct=CT).paths[0]
    read = read_camera(path, detector=ap(), ct=CT)
    expected = camera.project(CT.corners)
    if to == "autoscoper" and mirrored:
        expected[:, 0] = 80 - expected[:, 0]
    np.testing.assert_allclose(read.project(CT.corners), expected, atol=1e-3)
    np.testing.assert_allclose(read.source, camera.source, atol=1e-2)
    assert (read.image_size, read.pixel_spacing) == ((81, 61), pytest.approx((1, 2), rel=1e-5))


@both_ways
def test_itk(tmp_path, mirrored, pixel):
    (path,) = export_camera(ap(mirrored), "itk", tmp_path, "a").paths
    bead = np.array(sitk.ReadTransform(path).TransformPoint(BEAD_LPS.tolist()))
    source = np.array([45, 54, 1000 if mirrored else -1000])
    assert source + 2 * (bead - source) == pytest.approx([pixel[0], 2 * pixel[1], 0])


@both_ways
def test_xreg(tmp_path, mirrored, pixel):
    data, pose = export_camera(ap(mirrored), "xreg", tmp_path, "a", radiograph=XRAY).paths
    bead = sitk.ReadTransform(pose).GetInverse().TransformPoint(BEAD_LPS.tolist())
    with h5py.File(data) as file:
        cam, image = file["proj-000/cam"], file["proj-000/img"]
        intrinsic, extrinsic = cam["intrinsic"][()], cam["extrinsic"][()]
        in_camera = (extrinsic @ [*bead, 1])[:3]
        assert pixel == pixel_of(intrinsic @ in_camera)
        assert (np.linalg.det(extrinsic), in_camera[2]) == pytest.approx((1, -500 if mirrored else 500))
        assert np.diag(intrinsic).tolist() == ([-1000, -500, 1] if mirrored else [1000, 500, 1])
        assert cam["cam-coord-frame-type"][()].endswith(b"neg-z" if mirrored else b"pos-z")
        sizes = [cam[key][()] for key in ("num-cols", "num-rows", "col-spacing", "row-spacing")]
        assert (file.attrs["xreg-type"], file["num-projs"][()], sizes) == (b"proj-data", 1, [81, 61, 1, 2])
        assert [image[key].ndim for key in ("spacing", "origin", "dir-mat")] == [2, 2, 2]
        np.testing.assert_array_equal(image["pixels"], XRAY.pixels)


@pytest.mark.parametrize("grid", ["plain", "left-handed", "oblique", "sheared", "sagittal"])
@pytest.mark.parametrize(("mirrored", "pixel"), [(False, (25, 7)), (True, (15, 7))])
def test_autoscopers_camera_pose_and_volume_agree_on_a_bead(tmp_path, grid, mirrored, pixel):
    ct = volume_of(lambda offsets: blobs(offsets, [OFFSET], 3), GRIDS[grid], (40, 40, 40))
    made = export_camera(ap(mirrored), "autoscoper", tmp_path, "a", ct=ct)
    lines = made.paths[0].read_text().splitlines()
    assert [lines[index] for index in (0, 1, 3, 8, 13)] == [
        *("image size", "81,61", "camera matrix", "rotation", "translation")
    ]
    k, r, t = (np.loadtxt(lines[first : first + 3], delimiter=",") for first in (4, 9, 14))
    voxel_size = np.array(made.notes[-1].split()[-3:], float)
    voxels = np.maximum(sitk.GetArrayFromImage(sitk.ReadImage(made.paths[1])) - 30.0, 0)
    page, row, column = (np.indices(voxels.shape) * voxels).sum(axis=(1, 2, 3)) / voxels.sum() + 0.5
    world_from_volume = np.loadtxt(made.paths[2], delimiter=",").reshape(4, 4)
    bead = transform_points(world_from_volume, [column, voxels.shape[1] - row, -page] * voxel_size)
    assert np.linalg.det(world_from_volume) == pytest.approx(1)
    assert bead == pytest.approx(BEAD_RAS, abs=0.1)
    assert pixel == pixel_of(k @ (r @ BEAD_RAS + t))
    stack = read_ct(made.paths[1], voxel_size=voxel_size)
    placed = Volume(stack.voxels, world_from_volume @ stack.ras_from_ijk)
    assert centroid(Renderer(placed).render(ap())) == pytest.approx((25, 7), abs=0.2)


def test_autoscopers_own_files(shared_data):
    folder = shared_data / "paired" / "wrist_autoscoper"
    camera = read_camera(folder / "xr_calib_wrist_cam01.txt")
    # The world's origin is at the translation, so it falls on c + f t / t_z.
    assert camera.project([0, 0, 0]) == pytest.approx((689.96, 333.29), abs=0.01)
    radius = read_ct(folder / "rad_dcm_cropped.tif", voxel_size=(0.39625, 0.39625, 0.625))
    assert (radius.size.tolist(), radius.voxels.min(), radius.voxels.max()) == ([68, 86, 128], -1024, 3071)
    with pytest.raises(InputError, match="give --voxel-size"):
        read_ct(folder / "rad_dcm_cropped.tif")


@both_ways
def test_the_dicom_image_holds_the_drr_and_no_patient(tmp_path, mirrored, pixel):
    (path,) = export_camera(ap(mirrored), "dicom", tmp_path, "a", ct=CT).paths
    drr = sitk.GetArrayFromImage(sitk.ReadImage(path))[0]
    np.testing.assert_allclose(drr, Renderer(CT).render(ap(mirrored)), atol=1e-5)
    assert centroid(drr) == pytest.approx(pixel, abs=0.2)
    tags = pydicom.dcmread(path)
    assert (tags.PatientName, tags.PatientID) == ("", "")
    assert (tags.GantryAngle, tags.PatientSupportAngle, tags.XRayImageReceptorAngle) == (0, 0, 0)
    assert (tags.RadiationMachineSAD, tags.RTImageSID, tags.ImagePlanePixelSpacing) == (500, 1000, [2, 1])
    assert (tags.IsocenterPosition, tags.RTImagePosition) == ([-30, 45, 120], [45 if mirrored else -45, 54])
    assert tags.PatientOrientation == ["R" if mirrored else "L", "F"]
    again = read_radiograph(path)
    assert (again.principal_point, again.likely_mirrored, again.assumed) == ((45, 27), mirrored, {})


@pytest.mark.parametrize(
    ("angles", "expected"),
    [
        ((-90, 0, 0), (90, 0, 0)),  # the source at the patient's left
        ((0, 0, 0), (180, 0, 0)),
        ((180, 0, -30), (0, 0, 30)),
        ((-90, 20, 0), (90, 20, 0)),  # the table turns anticlockwise from above, and the feet meet the source
    ],
)
def test_the_dicom_angles_follow_iec_61217(tmp_path, angles, expected):
    camera = Camera.from_c_arm(*angles, isocentre=CENTRE, **DETECTOR)
    tags = pydicom.dcmread(export_camera(camera, "dicom", tmp_path, "a", ct=CT).paths[0])
    assert (tags.GantryAngle, tags.PatientSupportAngle, tags.XRayImageReceptorAngle) == pytest.approx(
        expected
    )


@pytest.mark.parametrize("to", FORMATS)
def test_a_localizer_is_said_to_be_no_pinhole(tmp_path, to):
    scout = Camera.from_view(
        "AP", isocentre=CENTRE, sod=570, sdd=570, image_size=(50, 50), pixel_spacing=(4, 4)
    )
    note, *_ = export_camera(replace(scout, table_axis=1), to, tmp_path, "a", ct=torso_on("plain")).notes
    assert "localizer is not a pinhole" in note
    assert re.search("up to [67] mm", note)  # 73 mm along the table and 47 mm nearer the source make 6.6


def test_a_skew_that_is_lost_is_noted(tmp_path):
    intrinsics = ap().intrinsics + np.array([[0, 20, 0], [0, 0, 0], [0, 0, 0]])
    skewed = replace(ap(), intrinsics=intrinsics)
    assert "skew" in export_camera(skewed, "rtk", tmp_path, "a").notes[0]
    assert export_camera(skewed, "nanodrr", tmp_path, "a").notes == []


def test_the_command_goes_on_after_a_bad_file_and_keeps_its_inputs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in ("a/x.json", "b/x.json"):
        write_camera(name, ap())
    assert main(["export", "a/x.json", "absent", "b/x.json", "--to", "RTK", "--to", "itk", "--out", "o"]) == 1
    assert capsys.readouterr().err == "xraypose: absent: no such file or directory\n"
    assert {path.name for path in Path("o").iterdir()} == {
        f"{folder}_x.{suffix}" for folder in "ab" for suffix in ("rtk.xml", "rtk.mha", "tfm")
    }
    assert main(["export", "o/a_x.tfm", "--to", "nanodrr", "--out", "o"]) == 1
    assert "its X-ray is needed too" in capsys.readouterr().err
    with pytest.raises(InputError, match="this is an input"):
        export_camera(ap(), "itk", "o", "a_x", inputs=["o/a_x.tfm"])


def test_the_x_ray_is_exported_in_the_frame_and_polarity_of_its_result(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frames = np.stack([XRAY.pixels[::-1], XRAY.pixels]).astype(np.uint16)
    write_dicom(Path("run.dcm"), frames)
    write_camera("a.json", ap(True))
    result = json.loads(Path("a.json").read_text()) | {"frame": 1, "inverted": True, "verdict": "ambiguous"}
    Path("a.json").write_text(json.dumps(result))
    assert (
        main(["export", "a.json", "--xray", "run.dcm", "--to", "rtk", "--to", "autoscoper", "--out", "."])
        == 0
    )
    assert "its verdict is ambiguous" in capsys.readouterr().err
    np.testing.assert_array_equal(sitk.GetArrayFromImage(sitk.ReadImage("a.rtk.mha"))[0], 4940 - XRAY.pixels)
    row = np.array(Image.open("a.autoscoper.xray.tif"))[30]
    assert row[0] > row[-1]


@pytest.mark.parametrize("suffix", [".tfm", ".h5"])
def test_a_rotation_about_a_far_centre_is_kept(tmp_path, suffix):
    turn = sitk.Euler3DTransform((200, -150, -900), 0, np.radians(20), 0, (5, 6, -300))
    sitk.WriteTransform(turn, tmp_path / f"a{suffix}")
    camera = read_camera(tmp_path / f"a{suffix}", detector=ap(), ct=CT)
    expected = turn.TransformPoint(BEAD_LPS.tolist())
    assert transform_points(camera.radiograph_from_ras, BEAD_RAS) == pytest.approx(expected)
    sitk.WriteTransform(sitk.ScaleTransform(3, (1, 2, 1)), tmp_path / f"a{suffix}")
    with pytest.raises(InputError, match="not rigid"):
        read_camera(tmp_path / f"a{suffix}", detector=ap(), ct=CT)


def test_a_transforms_mirror_goes_by_the_anatomy_in_view_or_is_refused(tmp_path):
    ras_from_ijk = np.diag([5.0, 5, 5, 1])
    ras_from_ijk[:3, 3] = -27.5, -27.5, -900
    leg = Volume(np.zeros((200, 12, 12), np.int16), ras_from_ijk)
    tilted, localizer = (
        Camera.from_c_arm(0, cranial, isocentre=(0, 0, 0), sod=sod, **DETECTOR)
        for cranial, sod in ((-40, 880), (0, 1000))
    )
    assert tilted.depth(leg.centre) > tilted.sdd
    paths = [export_camera(each, "itk", tmp_path, f"{id(each)}").paths[0] for each in (tilted, localizer)]
    assert read_camera(paths[0], detector=ap(), ct=leg).source == pytest.approx(tilted.source)
    with pytest.raises(InputError, match="on which side the source was"):
        read_camera(paths[1], detector=ap(), ct=leg)


@pytest.mark.parametrize(
    ("frame_type", "focal", "z"),
    [
        ("origin-at-focal-pt-det-neg-z", -1000, -800),
        ("origin-at-focal-pt-det-pos-z", 1000, 800),
        ("origin-on-det", 1000, 200),
    ],
)
def test_an_xreg_camera_with_a_pose_of_its_own(tmp_path, frame_type, focal, z):
    with h5py.File(tmp_path / "a.h5", "w") as cam:
        cam.update(
            {"num-cols": 81, "num-rows": 61, "col-spacing": 1, "row-spacing": 1, "extrinsic": np.eye(4)}
        )
        cam["intrinsic"], cam["cam-coord-frame-type"] = (
            [[focal, 0, 40], [0, focal, 30], [0, 0, 1]],
            frame_type,
        )
    turn = Rotation.from_rotvec([0.3, -1, 0.5]).as_matrix()
    pose = sitk.AffineTransform(turn.ravel().tolist(), (BEAD_LPS - turn @ [8, -16, z]).tolist())
    sitk.WriteTransform(pose, tmp_path / "a.tfm")
    camera = read_camera(tmp_path / "a.h5")
    assert (*camera.project(BEAD_RAS), camera.depth(BEAD_RAS)) == pytest.approx((50, 10, 800))


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    paths = {to: export_camera(ap(), to, folder, "a", ct=CT).paths[0] for to in FORMATS}
    return {to: (path, path.read_bytes()) for to, path in paths.items()}


# HDF5's own parser is not ours to test.
@pytest.mark.parametrize("to", [name for name in FORMATS if name != "xreg"])
@settings(max_examples=100)
@given(
    changes=st.dictionaries(
        st.integers(0, 1200),
        st.sampled_from([b"", b"0", b"-", b"\n", b"e999", b"e-400", b",", b"\xff"]),
        max_size=3,
    ),
    lost=st.just(0) | st.integers(0, 400),
)
def test_a_damaged_camera_gives_a_camera_or_one_line(exported, to, changes, lost):
    path, content = exported[to]
    for offset, text in changes.items():
        content = content[: offset % len(content)] + text + content[offset % len(content) + 1 :]
    path.write_bytes(content[: len(content) - lost])
    try:
        assert np.isfinite(read_camera(path, detector=ap(), ct=CT).projection).all()
    except InputError as error:
        assert str(error).startswith(str(path))
        assert len(str(error).splitlines()) == 1


@pytest.mark.parametrize("to", ["itk", "diffdrr", "plastimatch", "rtk", "autoscoper"])
def test_a_camera_saved_on_windows_is_the_same(exported, to):
    path, content = exported[to]
    path.write_bytes(b"\xef\xbb\xbf" * (to != "itk") + content.replace(b"\n", b"\r\n"))
    assert read_camera(path, detector=ap(), ct=CT).project(BEAD_RAS) == pytest.approx((25, 7))

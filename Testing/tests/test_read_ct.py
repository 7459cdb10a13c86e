"""CTs in single files."""

import gzip
import struct

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from scipy.spatial.transform import Rotation

from xraypose import InputError, read_ct
from xraypose.geometry.volume import transform_points

VOXELS = np.random.default_rng(0).integers(-1000, 2000, (7, 9, 11)).astype(np.int16)
OBLIQUE = Rotation.from_euler("xyz", [20, -35, 110], degrees=True).as_matrix()
SHEARED = np.array([[1, 0, 0], [0, 1, 0.6], [0, 0, 0.8]])
SUFFIXES = [".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd"]


def save(path, voxels=VOXELS, direction=OBLIQUE, compressed=False):
    image = sitk.GetImageFromArray(voxels, isVector=False)
    if voxels.ndim == 3:
        image.SetSpacing((0.7, 1.1, 2.5))
        image.SetOrigin((200, -150, -900))
        image.SetDirection(direction.ravel())
    sitk.WriteImage(image, path, compressed)
    return path


def patched(path, layout, offset, *values):
    content = bytearray(path.read_bytes())
    struct.pack_into(layout, content, offset, *values)
    path.write_bytes(content)
    return path


def assert_placed_as_itk_places_it(path):
    ct, image = read_ct(path), sitk.ReadImage(path)
    np.testing.assert_array_equal(ct.voxels, sitk.GetArrayFromImage(image))
    for index in ([0, 0, 0], [10, 2, 5], [1, 8, 3]):
        left, posterior, superior = image.TransformIndexToPhysicalPoint(index)
        assert transform_points(ct.ras_from_ijk, index) == pytest.approx(
            [-left, -posterior, superior], abs=1e-3
        )


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("direction", [np.eye(3), OBLIQUE, OBLIQUE * [1, -1, 1]])
def test_every_format_keeps_its_whole_affine_and_int16(tmp_path, suffix, direction):
    path = save(tmp_path / f"ct é{suffix}", direction=direction)
    assert_placed_as_itk_places_it(path)
    assert read_ct(path).voxels.dtype == np.int16


@pytest.mark.parametrize("suffix", [".nrrd", ".mha"])
def test_a_sheared_grid_stays_sheared(tmp_path, suffix):
    ct = read_ct(save(tmp_path / f"ct{suffix}", direction=SHEARED, compressed=True))
    assert ct.ras_from_ijk[:3, 2] == pytest.approx([0, -1.5, 2])


def test_a_sheared_nifti_is_not_replaced_by_its_qform(tmp_path):
    rows = [1, 0, 0, 10, 0, 1, 0.8, 20, 0, 0, 2, 30]
    path = patched(patched(save(tmp_path / "ct.nii"), "<12f", 280, *rows), "<h", 254, 2)
    assert read_ct(path).ras_from_ijk[:3].ravel() == pytest.approx(rows)


@pytest.mark.parametrize("codes", [(1, 0), (0, 2), (1, 1), (1, 2), (2, 2), (0, 0)])
@pytest.mark.parametrize("direction", [np.eye(3), OBLIQUE * [1, -1, 1]])
def test_of_two_nifti_placements_the_one_that_itk_takes_is_taken(tmp_path, codes, direction):
    path = patched(save(tmp_path / "ct.nii", direction=direction), "<f", 292, 55.0)
    assert_placed_as_itk_places_it(patched(path, "<2h", 252, *codes))


def test_nifti_in_metres(tmp_path):
    ct = read_ct(patched(save(tmp_path / "ct.nii"), "B", 123, 1))
    assert ct.spacing == pytest.approx([700, 1100, 2500])


@pytest.mark.parametrize(("slope", "intercept", "kind"), [(1, -1024, np.int16), (0.5, -1024, np.float32)])
def test_nifti_scaling(tmp_path, slope, intercept, kind):
    stored = (VOXELS + 1024).astype(np.uint16)
    ct = read_ct(patched(save(tmp_path / "ct.nii", stored), "<2f", 112, slope, intercept))
    assert ct.voxels.dtype == kind
    np.testing.assert_array_equal(ct.voxels, stored * float(slope) + intercept)


def test_big_endian_nifti_2(tmp_path):
    path = tmp_path / "ct.nii"
    path.write_bytes(bytes(544) + VOXELS.astype(">i2").tobytes())
    patched(path, ">i8shh8q", 0, 540, b"n+2\0\r\n\x1a\n", 4, 16, 3, 11, 9, 7, 1, 1, 1, 1)
    patched(patched(path, ">q", 168, 544), ">i", 348, 1)
    ct = read_ct(patched(path, ">12d", 400, 1, 0, 0, 5, 0, 2, 0, 6, 0, 0, 3, 7))
    np.testing.assert_array_equal(ct.voxels, VOXELS)
    assert ct.voxels.dtype.isnative
    assert transform_points(ct.ras_from_ijk, [1, 1, 1]) == pytest.approx([6, 8, 10])


def test_an_nrrd_in_ras(tmp_path):
    header = (
        "NRRD0004\ntype: short\ndimension: 3\nspace: right-anterior-superior\nsizes: 11 9 7\nendian: little\n"
        "space directions: (1,0,0) (0,2,0) (0,0,3)\nencoding: raw\nspace origin: (5,6,7)\n\n"
    )
    (tmp_path / "ct.nrrd").write_bytes(header.encode() + VOXELS.tobytes())
    assert transform_points(read_ct(tmp_path / "ct.nrrd").ras_from_ijk, [1, 1, 1]) == pytest.approx(
        [6, 8, 10]
    )


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_capital_letters_and_a_fourth_axis_of_one(tmp_path, suffix):
    path = save(tmp_path / f"ct{suffix}", VOXELS[None]).rename(tmp_path / f"SCAN{suffix.upper()}")
    np.testing.assert_array_equal(read_ct(path).voxels, VOXELS)


def test_nan_becomes_air(tmp_path):
    voxels = VOXELS.astype(float)
    voxels[1, 2, 3] = np.nan
    ct = read_ct(save(tmp_path / "ct.nrrd", voxels))
    assert (ct.voxels.dtype, ct.voxels[1, 2, 3]) == (np.float32, -1000)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("lost", [30, 600])
def test_a_truncated_file_is_refused(tmp_path, suffix, compressed, lost):
    path = save(tmp_path / f"ct{suffix}", compressed=compressed)
    data = max(tmp_path.iterdir(), key=lambda each: each.stat().st_size)
    data.write_bytes(data.read_bytes()[:-lost])
    with pytest.raises(InputError, match=f"ct{suffix}: .*truncated"):
        read_ct(path)


def test_a_changed_byte_in_a_compressed_nifti_is_noticed(tmp_path):
    content = bytearray(gzip.compress(save(tmp_path / "ct.nii").read_bytes(), 0))
    content[-100] ^= 1
    (tmp_path / "ct.nii.gz").write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        read_ct(tmp_path / "ct.nii.gz")


@pytest.mark.parametrize("suffix", [".nii", ".nrrd", ".mha"])
@pytest.mark.parametrize(
    ("voxels", "cause"),
    [
        (VOXELS[0], "2D image"),
        (VOXELS[:1], "2D image"),
        (np.stack([VOXELS] * 2), "several volumes"),
        (np.full_like(VOXELS, -1000), "only air"),
    ],
)
def test_what_is_no_ct_is_refused_by_name(tmp_path, suffix, voxels, cause):
    with pytest.raises(InputError, match=f"bad{suffix}: .*{cause}"):
        read_ct(save(tmp_path / f"bad{suffix}", voxels))


def test_other_files_are_refused_by_name(tmp_path):
    Image.new("L", (32, 32)).save(tmp_path / "film.png")
    (tmp_path / "empty.nii").touch()
    (tmp_path / "notes.txt").write_text("hello")
    causes = {"film.png": "2D", "empty.nii": "empty", "notes.txt": "not a CT", "absent.nii": "no such file"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            read_ct(tmp_path / name)


def test_a_voxel_size_is_never_silently_ignored(tmp_path):
    sitk.WriteImage(sitk.GetImageFromArray(VOXELS), tmp_path / "ct.nii")
    with pytest.raises(InputError, match=r"ct\.nii: a voxel size is only for a TIFF stack"):
        read_ct(tmp_path / "ct.nii", voxel_size=(0.4, 0.4, 0.6))


def test_too_large_a_ct_is_refused_from_its_header(tmp_path):
    nrrd = tmp_path / "ct.nrrd"
    nrrd.write_text(
        "NRRD0004\ntype: short\ndimension: 3\nsizes: 9000 9000 9000\nendian: little\nencoding: raw\n\n0"
    )
    for path in (nrrd, patched(save(tmp_path / "ct.nii"), "<3h", 42, 9000, 9000, 9000)):
        with pytest.raises(InputError, match="9000x9000x9000 voxels, and the limit"):
            read_ct(path)


def test_the_progress_callback_cancels_with_its_own_error(tmp_path):
    def cancel(done, step):
        raise LookupError("stop")

    with pytest.raises(LookupError, match="stop"):
        read_ct(save(tmp_path / "ct.nii"), cancel)


def test_real_cts_are_placed_as_itk_places_them(shared_data):
    for name in ("ct/head_dcmqa_ge", "ct/aorta_totalseg", "ct/hip_sts020", "paired/lumbar/ct"):
        assert_placed_as_itk_places_it(shared_data / f"{name}.nii.gz")

"""CTs in DICOM, as scanners and archives leave them."""

import locale
import shutil
from functools import partial

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid

from dicom_writer import item, write_dicom, write_series
from xraypose import InputError, read_ct
from xraypose.geometry.volume import transform_points

VOXELS = np.random.default_rng(0).integers(-1000, 2000, (8, 18, 20)).astype(np.int16)
POSITIONS = [(10, 20, 30 + 2.5 * k) for k in range(8)]


def test_positions_place_the_grid_and_rows_come_first_in_the_spacing(tmp_path):
    write_series(tmp_path, VOXELS, POSITIONS)
    ct = read_ct(tmp_path)
    np.testing.assert_array_equal(ct.voxels, VOXELS)
    assert ct.voxels.dtype == np.int16
    np.testing.assert_allclose(ct.ras_from_ijk[:3], [[-3, 0, 0, -10], [0, -2, 0, -20], [0, 0, 2.5, 30]])


@pytest.mark.parametrize(
    "syntax",
    [
        uid.ImplicitVRLittleEndian,
        uid.ExplicitVRBigEndian,
        uid.DeflatedExplicitVRLittleEndian,
        uid.RLELossless,
    ],
)
def test_encodings(tmp_path, syntax):
    write_series(tmp_path, VOXELS, POSITIONS, syntax=syntax)
    np.testing.assert_array_equal(read_ct(tmp_path).voxels, VOXELS)


@pytest.mark.parametrize("compressor", ["JPEG", "JPEG2000"])
def test_signed_slices_that_gdcm_compressed(tmp_path, compressor, request):
    # GDCM's writer resets the locale, and with it the encoding of later tests' text.
    request.addfinalizer(partial(locale.setlocale, locale.LC_ALL, locale.setlocale(locale.LC_ALL)))
    for k, plane in enumerate(VOXELS):
        image = sitk.GetImageFromArray(plane)
        tags = {"0008|0060": "CT", "0020|0032": f"0\\0\\{k}", "0020|000e": "1.2.3", "0020|000d": "1.2.4"}
        for tag, value in (tags | {"0008|0016": uid.CTImageStorage}).items():
            image.SetMetaData(tag, value)
        writer = sitk.ImageFileWriter()
        writer.KeepOriginalImageUIDOn()
        writer.SetCompressor(compressor)
        writer.UseCompressionOn()
        writer.SetFileName(str(tmp_path / f"{k}.dcm"))
        writer.Execute(image)
    assert pydicom.dcmread(tmp_path / "0.dcm").file_meta.TransferSyntaxUID.is_compressed
    np.testing.assert_array_equal(read_ct(tmp_path).voxels, VOXELS)


def test_gantry_tilt_becomes_a_shear(tmp_path):
    write_series(tmp_path, VOXELS, POSITIONS, ImageOrientationPatient=[1, 0, 0, 0, 0.8, -0.6])
    ct = read_ct(tmp_path)
    np.testing.assert_array_equal(ct.voxels, VOXELS)
    assert transform_points(ct.ras_from_ijk, [1, 10, 4]) == pytest.approx([-13, -36, 28])


def test_feet_first_slices_land_in_the_same_place(tmp_path):
    positions = [(x + 19 * 3, y, z) for x, y, z in POSITIONS]
    write_series(tmp_path, VOXELS[:, :, ::-1], positions, ImageOrientationPatient=[-1, 0, 0, 0, 1, 0])
    ct = read_ct(tmp_path)
    i, j, k = transform_points(np.linalg.inv(ct.ras_from_ijk), [-16, -22, 37.5]).round().astype(int)
    assert ct.voxels[k, j, i] == VOXELS[3, 1, 2]


@pytest.mark.parametrize("heights", [[0, 2, 4, 8, 10, 12], [0, 1, 2, 3, 4, 9, 14], [0, 2.2, 3.9, 6.3, 8]])
def test_uneven_and_missing_slices_are_interpolated(tmp_path, heights):
    write_series(tmp_path, [np.full((4, 4), round(100 * z)) for z in heights], [(0, 0, z) for z in heights])
    ct = read_ct(tmp_path)
    z = np.arange(ct.size[2]) * ct.spacing[2]
    assert z[-1] == pytest.approx(heights[-1])
    assert ct.spacing[2] <= 2
    np.testing.assert_allclose(ct.voxels[:, 0, 0], 100 * z, atol=1)


def test_each_slice_has_its_own_rescale_and_padding_is_air(tmp_path):
    stored = np.array([[-2000, 100], [101, 1100]], np.int16)
    for k, path in enumerate(write_series(tmp_path, [stored - 1024] * 2, POSITIONS[:2])):
        dataset = pydicom.dcmread(path)
        dataset.RescaleSlope, dataset.RescaleIntercept = [(1, -100), (0.5, 0)][k]
        dataset.add_new("PixelPaddingValue", "US", 2**16 - 2000)
        dataset.save_as(path)
    assert read_ct(tmp_path).voxels.reshape(2, 4).tolist() == [[-1000, 0, 1, 1000], [-1000, 50, 50.5, 550]]


def test_the_ct_is_found_in_a_nested_and_mixed_export(tmp_path):
    paths = write_series(tmp_path / "PAT1" / "ST1" / "SE2", VOXELS, POSITIONS, SeriesInstanceUID="1.2.3")
    shutil.copy(paths[3], tmp_path / "a copy")
    scout = ["ORIGINAL", "PRIMARY", "LOCALIZER"]
    write_series(
        tmp_path / "scouts", VOXELS[:2], [(0, 0, 0), (0, 0, 99)], ImageType=scout, SeriesInstanceUID="1.2.3"
    )
    write_series(tmp_path / "reformat", VOXELS // 2, POSITIONS, ImageType=["DERIVED", "SECONDARY"])
    write_series(tmp_path / "thick", VOXELS[:3], POSITIONS[::3])
    write_series(tmp_path / "contrast timing", VOXELS, POSITIONS[:1] * 8)
    write_series(tmp_path / "pet", VOXELS // 2, POSITIONS, Modality="PT")
    write_dicom(tmp_path / "dose page", VOXELS[0], Modality="OT")
    report = item(SOPClassUID=uid.BasicTextSRStorage, SOPInstanceUID="1.2.9", Modality="SR")
    report.save_as(tmp_path / "report", implicit_vr=True, enforce_file_format=True)
    (tmp_path / "README.TXT").write_text("Start the viewer")
    (tmp_path / "empty").touch()
    np.testing.assert_array_equal(read_ct(tmp_path).voxels, VOXELS)


def test_rival_series_are_listed_and_can_be_chosen(tmp_path):
    write_series(tmp_path / "a", VOXELS, POSITIONS, SeriesNumber=2, SeriesDescription="Secret")
    write_series(tmp_path / "b", VOXELS[:6] // 2, POSITIONS[:6], SeriesNumber=3)
    with pytest.raises(InputError, match=r"several CT series: number 2 \(8 slices\), number 3 \(6 slices\)"):
        read_ct(tmp_path)
    np.testing.assert_array_equal(read_ct(tmp_path, series=3).voxels, VOXELS[:6] // 2)
    with pytest.raises(InputError, match="no CT series 4"):
        read_ct(tmp_path, series=4)


def test_a_few_original_slices_do_not_displace_a_long_derived_series(tmp_path):
    positions = [(0, 0, z) for z in range(16)]
    write_series(tmp_path / "a", [*VOXELS, *VOXELS], positions, ImageType=["DERIVED", "PRIMARY", "AXIAL"])
    write_series(tmp_path / "b", VOXELS[:2], positions[:2])
    assert read_ct(tmp_path).size[2] == 16


def test_two_studies_are_never_chosen_between(tmp_path):
    write_series(tmp_path / "a", VOXELS, POSITIONS, StudyInstanceUID="1.1")
    write_series(tmp_path / "b", VOXELS[:2], POSITIONS[:2], StudyInstanceUID="1.2")
    with pytest.raises(InputError, match="several CT series"):
        read_ct(tmp_path)


def test_enhanced_multi_frame(tmp_path):
    shared = item(
        PixelMeasuresSequence=[item(PixelSpacing=[2, 3])],
        PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
        PixelValueTransformationSequence=[item(RescaleSlope=1, RescaleIntercept=-1024)],
    )
    frames = [item(PlanePositionSequence=[item(ImagePositionPatient=list(each))]) for each in POSITIONS[::-1]]
    groups = {"SharedFunctionalGroupsSequence": [shared], "PerFrameFunctionalGroupsSequence": frames}
    path = write_dicom(tmp_path / "enhanced", VOXELS[::-1] + 1024, Modality="CT", **groups)
    for ct in (read_ct(path), read_ct(tmp_path)):
        np.testing.assert_array_equal(ct.voxels, VOXELS)
        assert transform_points(ct.ras_from_ijk, [1, 1, 2]) == pytest.approx([-13, -22, 35])


@pytest.mark.parametrize(
    ("positions", "cause"),
    [
        ([(0, 0, z) for z in (0, 2, 4, 44, 46)], "gap of 40 mm"),
        ([(0, 0, z) for z in (0, 2, 2, 4, 4)], "several images at one position"),
        ([(40 * (z == 4), 0, z) for z in (0, 2, 4, 6, 8)], "along one line"),
        ([(0, 0, 0)], "no CT series"),
    ],
)
def test_a_series_that_makes_no_volume_is_refused(tmp_path, positions, cause):
    write_series(tmp_path, VOXELS[: len(positions)], positions)
    with pytest.raises(InputError, match=cause):
        read_ct(tmp_path)


def test_a_folder_of_volume_files_is_told_from_an_empty_one(tmp_path):
    (tmp_path / "ct.nii.gz").write_bytes(b"voxels")
    with pytest.raises(InputError, match=r"give NIfTI.* by name"):
        read_ct(tmp_path)


@pytest.mark.parametrize("kept", [400, 560, -10])
def test_a_truncated_slice_is_named_rather_than_left_out(tmp_path, kept):
    path = write_series(tmp_path, VOXELS, POSITIONS)[4]
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=f"{path.name}: .*truncated"):
        read_ct(tmp_path)


def test_one_slice_points_to_its_folder(tmp_path):
    with pytest.raises(InputError, match="2D image; give the folder"):
        read_ct(write_series(tmp_path, VOXELS, POSITIONS)[0])

"""Pictures, and the real DICOM files."""

import struct
import zlib

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

from xraypose import InputError, Radiograph, read_radiograph
from xraypose.io.radiograph_file import RadiographFile

SCENE = (np.add.outer(np.arange(40), 3 * np.arange(56)) + 20).astype(np.uint8)


@pytest.mark.parametrize(
    ("kind", "mode"),
    [(kind, mode) for kind in ("PNG", "TIFF") for mode in ("L", "LA", "RGB", "RGBA", "P")]
    + [("TIFF", "F"), ("TIFF", "I"), ("JPEG", "L"), ("JPEG", "RGB"), ("JPEG", "CMYK")],
)
def test_every_kind_of_picture_gives_the_same_pixels_under_any_name(tmp_path, kind, mode):
    picture = Image.fromarray(SCENE).convert(mode)
    if mode == "P":
        picture = Image.fromarray(255 - SCENE).convert("P")
        picture.putpalette(np.repeat(np.arange(255, -1, -1), 3).tolist())
    picture.save(path := tmp_path / "röntgen 片.dcm", kind, dpi=(300, 300))
    radiograph = read_radiograph(path)
    np.testing.assert_allclose(radiograph.pixels, SCENE, atol=3 if kind == "JPEG" else 1e-3)
    assert (radiograph.pixel_spacing, radiograph.exposed) == (None, None)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("channels", [1, 3])
def test_all_16_bits_are_kept(tmp_path, suffix, channels):
    deep = SCENE.astype(np.uint16) * 7
    pixels = np.dstack([deep] * 3) if channels == 3 else deep
    sitk.WriteImage(sitk.GetImageFromArray(pixels, isVector=channels == 3), tmp_path / f"a{suffix}")
    path = (tmp_path / f"a{suffix}").rename(tmp_path / "a")
    np.testing.assert_allclose(read_radiograph(path).pixels, deep, atol=1e-3)


def test_transparent_pixels_are_not_exposed(tmp_path):
    Image.fromarray(np.dstack([SCENE, 255 * (SCENE > 60).astype(np.uint8)])).save(tmp_path / "a.png")
    np.testing.assert_array_equal(read_radiograph(tmp_path / "a.png").exposed, SCENE > 60)


def test_the_pages_of_a_tiff_are_frames(tmp_path):
    Image.fromarray(SCENE).save(
        path := tmp_path / "a.tif", save_all=True, append_images=[Image.fromarray(~SCENE)]
    )
    assert RadiographFile(path).frame_count == 2
    np.testing.assert_allclose(read_radiograph(path, 1).pixels, ~SCENE, atol=1e-3)
    with pytest.raises(InputError, match="no frame 2; the frames are 0 to 1"):
        read_radiograph(path, 2)


@pytest.mark.parametrize("suffix", [".nrrd", ".nii.gz", ".mha"])
def test_a_2d_grid_brings_its_spacing_and_a_volume_is_refused(tmp_path, suffix):
    image = sitk.GetImageFromArray(SCENE)
    image.SetSpacing((0.25, 0.5))
    sitk.WriteImage(image, path := tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(read_radiograph(path).pixels, SCENE)
    assert read_radiograph(path).pixel_spacing == pytest.approx((0.25, 0.5))
    sitk.WriteImage(sitk.GetImageFromArray(SCENE), path)
    assert "pixel_spacing" in read_radiograph(path).assumed
    sitk.WriteImage(sitk.JoinSeries([image] * 3), path)
    with pytest.raises(InputError, match="a volume of 3 slices"):
        read_radiograph(path)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif"])
def test_truncated_and_blank_pictures_are_refused(tmp_path, suffix):
    Image.fromarray(SCENE).save(path := tmp_path / f"a{suffix}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=f"a{suffix}: .*truncated"):
        read_radiograph(path)
    Image.new("L", (40, 40), 7).save(path)
    with pytest.raises(InputError, match=f"a{suffix}: the image is blank"):
        read_radiograph(path)


@pytest.mark.parametrize("size", [(17000, 100), (13000, 13000), (90000, 90000)])
def test_too_large_a_picture_is_refused_from_its_header(tmp_path, size):
    Image.fromarray(SCENE).save(path := tmp_path / "a.png")
    content = bytearray(path.read_bytes())
    struct.pack_into(">II", content, 16, *size)
    struct.pack_into(">I", content, 29, zlib.crc32(content[12:29]))
    path.write_bytes(content)
    with pytest.raises(InputError, match="limit"):
        read_radiograph(path)


def test_an_error_is_one_line_whatever_the_name(tmp_path):
    with pytest.raises(InputError, match=r"two\\nlines.png: "):
        read_radiograph(tmp_path / "two\nlines.png")


# The spacing; then a dense place and a clear one, as shares of the width and the height.
REAL = {
    "CR_chest_jpeg8": ((0.168, 0.168), (0.5, 0.8), (0.25, 0.45)),
    "CR_modality_lut": ((0.15, 0.15), (0.37, 0.72), (0.5, 0.2)),
    "CR_mono1_chest": (None, (0.5, 0.8), (0.25, 0.5)),
    "CR_small_sid": ((1.43, 1.144), (0.3, 0.8), (0.52, 0.45)),
    "DX_ybr_jpeg": ((0.139, 0.139), (0.8, 0.19), (0.8, 0.8)),
    "RF_uncompressed": (None, (0.5, 0.225), (0.4, 0.1)),
    "RG1_J2KI": (None, (0.5, 0.8), (0.33, 0.2)),
    "RG2_JLSN": ((0.2, 0.2), (0.6, 0.5), (0.4, 0.9)),
    "RG2_JPLY": ((0.2, 0.2), (0.6, 0.5), (0.4, 0.9)),
    "RTIMAGE_phantom": ((1.233, 1.233), (0.5, 0.5), (0.02, 0.5)),
    "XA1_JLSL": (None, (0.15, 0.7), (0.35, 0.06)),
    "XA1_JPLL": (None, (0.15, 0.7), (0.35, 0.06)),
    "XA_multiframe_jpeg": (None, (0.7, 0.7), (0.3, 0.7)),
}


@pytest.mark.parametrize("name", REAL)
def test_real_files_are_high_in_bone_and_have_their_spacing(shared_data, name):
    radiograph = read_radiograph(shared_data / "dicom" / f"{name}.dcm")
    spacing, *places = REAL[name]
    assert radiograph.pixel_spacing == spacing
    pixels = [np.multiply(place, radiograph.image_size).astype(int) for place in places]
    dense, clear = (radiograph.pixels[y - 1 : y + 2, x - 1 : x + 2].mean() for x, y in pixels)
    assert dense > clear
    assert radiograph.exposed is None  # the collimator edges in RG1 would hide most of its chest


@pytest.mark.parametrize(("name", "frame"), [("XA_multiframe_jpeg", 57), ("XA1_JPLL", 0), ("RG1_J2KI", 0)])
def test_real_frames_rank_their_pixels_as_gdcm_does(shared_data, name, frame):
    path = shared_data / "dicom" / f"{name}.dcm"
    shown = sitk.GetArrayFromImage(sitk.ReadImage(path))[frame].ravel()[::97]
    ours = read_radiograph(path, frame).pixels.ravel()[::97]
    assert (np.diff((-ours if name.startswith("XA") else ours)[np.argsort(shown)]) >= 0).all()


def test_real_localizers(shared_data):
    chest = read_radiograph(shared_data / "paired/acrin042/scout_frontal.dcm")
    assert (chest.is_localizer, chest.sdd, chest.sod) == (True, 541, 541)
    assert (chest.pixel_spacing, chest.likely_mirrored) == ((0.596847, 0.545455), None)
    lumbar = read_radiograph(shared_data / "paired/lumbar/scout_frontal.dcm")
    assert (lumbar.is_localizer, lumbar.sdd, lumbar.sod) == (True, None, None)
    np.testing.assert_array_equal(lumbar.exposed, lumbar.pixels != -2048)


def test_the_exposed_part_may_be_marked_by_numbers():
    exposed = np.zeros(SCENE.shape, np.uint8)
    exposed[10:30, 10:30] = 255
    assert np.array_equal(Radiograph(SCENE, exposed=exposed).exposed, exposed > 0)

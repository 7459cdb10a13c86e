"""Whatever has happened to a file, reading it gives a value or one line that names it."""

import json

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pydicom import uid

import xraypose
from dicom_writer import write_dicom, write_series

PIXELS = np.random.default_rng(0).integers(0, 255, (3, 17, 19)).astype(np.uint8)
CTS = ["ct.nii", "ct.nii.gz", "ct.nrrd", "ct.mha", "series/IM1"]
XRAYS = ["a.png", "a.jpg", "a.tif", "a.dcm", "rle.dcm"]
CAMERA = {"projection": np.eye(3, 4).tolist(), "image_size": [4, 3], "pixel_spacing": [1, 1]}


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("damaged")
    for name in CTS[:-1]:
        sitk.WriteImage(sitk.GetImageFromArray(PIXELS), folder / name, useCompression=True)
    write_series(folder / "series", PIXELS.astype(int), [(0, 0, z) for z in range(3)])
    for name in XRAYS[:3]:
        Image.fromarray(PIXELS[0]).save(folder / name)
    tags = {"ImagerPixelSpacing": [1, 1], "DistanceSourceToDetector": 900, "SOPInstanceUID": "1.2.3"}
    write_dicom(folder / "a.dcm", PIXELS[0], **tags)
    write_dicom(folder / "rle.dcm", PIXELS, syntax=uid.RLELossless, **tags)
    return {name: (folder / name, (folder / name).read_bytes()) for name in CTS + XRAYS}


def assert_value_or_one_line(read, path):
    try:
        assert read(path) is not None
    except xraypose.InputError as error:
        assert str(error).startswith(str(path))
        assert len(str(error).splitlines()) == 1
        assert "secret" not in str(error).lower()


@pytest.mark.parametrize("name", CTS + XRAYS)
@settings(max_examples=60)
@given(
    changes=st.dictionaries(st.integers(0, 700), st.integers(0, 255), max_size=4),
    lost=st.just(0) | st.integers(0, 900),
)
def test_damaged_images(originals, name, changes, lost):
    path, original = originals[name]
    content = bytearray(original)
    for offset, value in changes.items():
        content[offset % len(content)] = value
    path.write_bytes(content[: max(len(content) - lost, 0)])
    read = xraypose.read_ct if name in CTS else xraypose.read_radiograph
    assert_value_or_one_line(read, path.parent if "/" in name else path)


VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.just(10**400) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=8,
)
RESULT = CAMERA | {"verdict": "failed", "reason": "", "confidence": 0, "score": 0, "inverted": False}
RESULT |= {"alternatives": [], "assumed": {}, "mirrored": False, "format": 1, "table_axis": None}


@settings(max_examples=300)
@given(key=st.sampled_from(list(RESULT)), value=VALUES)
def test_any_value_in_a_result(tmp_path_factory, key, value):
    path = tmp_path_factory.getbasetemp() / "odd.json"
    path.write_text(json.dumps(RESULT | {key: value}))
    assert_value_or_one_line(xraypose.read_camera, path)
    assert_value_or_one_line(xraypose.read_result, path)

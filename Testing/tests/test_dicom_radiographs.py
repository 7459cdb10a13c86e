"""What DICOM headers say of geometry, polarity and the exposed field."""

import numpy as np
import pytest
from pydicom import uid

from dicom_writer import dicom, item, write_dicom
from xraypose import InputError, read_radiograph

LINE_INTEGRALS = np.add.outer(np.linspace(0, 1, 40), np.linspace(0, 2, 60))
BRIGHT = np.rint(LINE_INTEGRALS * 1000).astype(np.uint16)
DARK = 4095 - BRIGHT
INTENSITY = np.rint(4000 * np.exp(-LINE_INTEGRALS)).astype(np.uint16)


@pytest.fixture
def read(tmp_path):
    def write_and_read(pixels=BRIGHT, frame=None, **tags):
        return read_radiograph(write_dicom(tmp_path / "1.2.840.7", pixels, **tags), frame)

    return write_and_read


def lookup_table(values):
    table = item()
    table.add_new("LUTDescriptor", "US", [len(values), 0, 16])
    table.add_new("LUTData", "OW", np.asarray(values, "<u2").tobytes())
    return [table]


@pytest.mark.parametrize(
    ("stored", "tags"),
    [
        (BRIGHT, {"WindowCenter": 10, "WindowWidth": 5}),
        (DARK, {"PhotometricInterpretation": "MONOCHROME1"}),
        (DARK, {"PhotometricInterpretation": "MONOCHROME1", "PresentationLUTShape": "INVERSE"}),
        (DARK, {"Modality": "CR", "RescaleSlope": -1, "RescaleIntercept": 4095}),
        (DARK, {"Modality": "CR", "ModalityLUTSequence": lookup_table(np.arange(4095, -1, -1))}),
        (DARK, {"PixelIntensityRelationship": "LOG", "PixelIntensityRelationshipSign": 1}),
        (BRIGHT, {"PixelIntensityRelationship": "LOG", "PixelIntensityRelationshipSign": -1}),
        (INTENSITY, {"PixelIntensityRelationship": "LIN", "PixelIntensityRelationshipSign": 1}),
        (4095 - INTENSITY, {"PixelIntensityRelationship": "LIN", "PixelIntensityRelationshipSign": -1}),
        (INTENSITY, {"Modality": "XA", "PixelIntensityRelationship": "LIN"}),
        (DARK, {"Modality": "RF", "PixelIntensityRelationship": "DISP"}),
        (
            DARK,
            {
                "Modality": "XA",
                "PixelIntensityRelationship": "LOG",
                "ModalityLUTSequence": lookup_table(np.exp(np.arange(4096) / 1000) * 100),
            },
        ),
        (BRIGHT, {"syntax": uid.ExplicitVRBigEndian}),
        (BRIGHT, {"syntax": uid.DeflatedExplicitVRLittleEndian}),
        (BRIGHT, {"syntax": uid.RLELossless}),
    ],
)
def test_one_scene_however_stored_is_read_as_line_integrals(read, stored, tags):
    pixels = read(stored, BitsStored=12, HighBit=11, **tags).pixels
    assert np.corrcoef(pixels.ravel(), LINE_INTEGRALS.ravel())[0, 1] > 0.9999


def test_palette_colour(read):
    tags = {"PhotometricInterpretation": "PALETTE COLOR"}
    for colour in ("Red", "Green", "Blue"):
        tags[f"{colour}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        tags[f"{colour}PaletteColorLookupTableData"] = (np.arange(255, -1, -1) * 256).astype("<u2").tobytes()
    indices = (DARK // 16).astype(np.uint8)
    np.testing.assert_allclose(read(indices, **tags).pixels, (255 - indices) * 256.0, rtol=1e-5)


def test_a_file_with_no_preamble(tmp_path):
    dataset = dicom(BRIGHT)
    del dataset.file_meta
    dataset.save_as(tmp_path / "old", implicit_vr=True)
    np.testing.assert_array_equal(read_radiograph(tmp_path / "old").pixels, BRIGHT)


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({}, None),
        ({"PixelSpacing": [0, 0], "ImagerPixelSpacing": None}, None),
        ({"ImagerPixelSpacing": [0.2, 0.4]}, (0.4, 0.2)),
        ({"PixelSpacing": [0.2, 0.4]}, (0.4, 0.2)),
        ({"ImagerPixelSpacing": [0.2, 0.2], "PixelSpacing": [0.17, 0.17]}, (0.2, 0.2)),
        ({"ImagerPixelSpacing": [0.2, 0.2], "PixelSpacing": [0.8, 0.8]}, (0.8, 0.8)),
        (
            {
                "PixelSpacing": [0.2, 0.2],
                "PixelSpacingCalibrationType": "GEOMETRY",
                "EstimatedRadiographicMagnificationFactor": 1.25,
            },
            (0.25, 0.25),
        ),
        ({"NominalScannedPixelSpacing": [0.1, 0.3]}, (0.3, 0.1)),
        ({"FieldOfViewDimensions": [200, 240], "IntensifierSize": 400}, (4, 5)),
        ({"IntensifierSize": 230}, (5.75, 5.75)),
    ],
)
def test_spacing(read, tags, expected):
    radiograph = read(**tags)
    assert radiograph.pixel_spacing == expected
    assert ("pixel_spacing" in radiograph.assumed) == (
        not any("PixelSpacing" in tag for tag in tags) or not expected
    )


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"DistanceSourceToDetector": 1100, "DistanceSourceToPatient": 750}, (1100, 750)),
        ({"DistanceSourceToDetector": 0, "DistanceSourceToPatient": None}, (None, None)),
        ({"DistanceSourceToPatient": 800, "EstimatedRadiographicMagnificationFactor": 1.25}, (1000, 800)),
        ({"DistanceSourceToDetector": 1000, "DistanceSourceToPatient": 1200}, (1000, None)),
        ({"RTImageSID": 1500, "RadiationMachineSAD": 1000}, (1500, 1000)),
    ],
)
def test_distances(read, tags, expected):
    radiograph = read(**tags)
    assert (radiograph.sdd, radiograph.sod) == expected


@pytest.mark.parametrize(("angle", "expected"), [(0, (10, 32)), (90, (38, 20))])
def test_the_principal_point_of_an_rt_image(read, angle, expected):
    radiograph = read(
        Modality="RTIMAGE",
        ImagePlanePixelSpacing=[0.5, 0.5],
        RTImagePosition=[-15, 20],
        XRayImageReceptorTranslation=[10, -4, -500],
        XRayImageReceptorAngle=angle,
    )
    # The beam is at (-10, 4) in the receptor's frame, or at (4, 10) once the receptor is turned.
    assert radiograph.principal_point == pytest.approx(expected)


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("flip", [False, True])
def test_enhanced_xa_finds_the_isocentre_through_binning_turns_and_flips(read, turns, flip):
    detector = np.zeros((200, 200), np.uint16)
    detector[40:42, 110:112] = 1
    field = detector[10:90, 30:150].reshape(40, 2, 60, 2).sum(axis=(1, 3), dtype=np.uint16)
    stored = np.rot90(field, -turns)[:, :: -1 if flip else 1]
    view = item(
        FieldOfViewOrigin=[10, 30],
        FieldOfViewRotation=90 * turns,
        FieldOfViewHorizontalFlip=["NO", "YES"][flip],
    )
    shared = item(
        FramePixelDataPropertiesSequence=[item(ImagerPixelSpacing=[0.4, 0.4])], FieldOfViewSequence=[view]
    )
    frames = [
        item(XRayGeometrySequence=[item(DistanceSourceToDetector=sdd, DistanceSourceToIsocenter=750)])
        for sdd in (1000, 1200)
    ]
    radiograph = read(
        np.stack([0 * stored, stored]),
        frame=1,
        Modality="XA",
        DetectorElementSpacing=[0.2, 0.2],
        PositionOfIsocenterProjection=[40.5, 110.5],
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=frames,
    )
    assert (radiograph.sdd, radiograph.sod, radiograph.pixel_spacing) == (1200, 750, (0.4, 0.4))
    assert radiograph.principal_point == pytest.approx(np.argwhere(stored)[0, ::-1])


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({}, None),
        ({"ViewPosition": "AP"}, False),
        ({"ViewPosition": "PA"}, True),
        ({"ViewPosition": "PA", "PatientOrientation": ["R", "F"]}, False),
        ({"ViewPosition": "AP", "PatientOrientation": ["R", "F"]}, True),
        ({"ViewPosition": "AP", "PatientOrientation": ["R", "H"]}, False),
        ({"ViewPosition": "LL", "PatientOrientation": ["A", "F"]}, False),
        ({"ViewPosition": "LL"}, None),
        ({"Modality": "XA"}, True),
        ({"Modality": "XA", "PositionerPrimaryAngle": 170, "PatientOrientation": ["L", "F"]}, False),
        ({"Modality": "RTIMAGE"}, False),
    ],
)
def test_the_header_only_suggests_a_mirror(read, tags, expected):
    radiograph = read(**tags)
    assert (radiograph.likely_mirrored, radiograph.mirrored) == (expected, None)


@pytest.mark.parametrize(
    ("device", "window"), [("Shutter", np.s_[2:30, 4:50]), ("Collimator", np.s_[3:29, 5:49])]
)
def test_rectangles_count_from_one(read, device, window):
    edges = {"LeftVertical": 5, "RightVertical": 50, "UpperHorizontal": 3, "LowerHorizontal": 30}
    tags = {f"{device}{name}Edge": value for name, value in edges.items()}
    expected = np.zeros(BRIGHT.shape, bool)
    expected[window] = True
    np.testing.assert_array_equal(read(**{f"{device}Shape": "RECTANGULAR"}, **tags).exposed, expected)


def test_circles_and_polygons_give_the_row_first(read):
    circle = read(
        ShutterShape="CIRCULAR", CenterOfCircularShutter=[16, 41], RadiusOfCircularShutter=10
    ).exposed
    assert np.argwhere(circle).mean(axis=0).tolist() == [15, 40]
    assert circle.sum() == pytest.approx(np.pi * 100, rel=0.02)
    triangle = read(
        CollimatorShape="POLYGONAL", VerticesOfThePolygonalCollimator=[1, 1, 1, 58, 31, 1]
    ).exposed
    assert np.argwhere(triangle).mean(axis=0) == pytest.approx([10, 19], abs=0.5)


def test_padding_is_compared_with_stored_values(read):
    tags = {"PixelPaddingValue": 0, "PixelPaddingRangeLimit": 300, "RescaleSlope": 2, "RescaleIntercept": 50}
    np.testing.assert_array_equal(read(**tags).exposed, BRIGHT > 300)


def test_a_localizer_has_its_detector_at_the_isocentre_and_a_slice_is_refused(read):
    tags = {
        "Modality": "CT",
        "PixelSpacing": [1, 2],
        "DistanceSourceToDetector": 950,
        "DistanceSourceToPatient": 540,
    }
    scout = read(ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"], **tags)
    assert (scout.is_localizer, scout.sdd, scout.sod, scout.pixel_spacing) == (True, 540, 540, (2, 1))
    mislabelled = tags | {"DistanceSourceToPatient": 950}
    assert read(ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"], **mislabelled).assumed["sdd"] == 570
    with pytest.raises(InputError, match="slice of modality CT"):
        read(ImageType=["ORIGINAL", "PRIMARY", "AXIAL"], **tags)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.RLELossless])
def test_a_truncated_run_is_refused(tmp_path, syntax):
    path = write_dicom(tmp_path / "run.dcm", np.stack([BRIGHT, DARK]), syntax=syntax)
    np.testing.assert_array_equal(read_radiograph(path, 1).pixels, DARK)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"run\.dcm: the file is truncated"):
        read_radiograph(path)


@pytest.mark.parametrize("tags", [{"Rows": 60000, "Columns": 60000}, {"NumberOfFrames": 2_000_000}])
def test_limits_are_checked_from_the_header(read, tags):
    with pytest.raises(InputError, match=r"the limit is|only 1 to 10000"):
        read(**tags)


@pytest.mark.parametrize(
    ("tags", "frame", "expected"),
    [
        ({}, 0, None),
        ({"ViewPosition": "AP"}, 0, (180, 0)),
        ({"PositionerPrimaryAngle": -30, "PositionerSecondaryAngle": 20}, 2, (-30, 20)),
        ({"PositionerPrimaryAngle": -30, "PositionerPrimaryAngleIncrement": 1.5}, 2, (-27, 0)),
        ({"PositionerPrimaryAngle": 0, "PositionerSecondaryAngleIncrement": [5, 7, 11]}, 2, (0, 11)),
        ({"PositionerPrimaryAngle": 45, "PositionerType": "MAMMOGRAPHIC"}, 0, None),
        ({"Modality": "RTIMAGE", "GantryAngle": 90}, 0, (-90, 0)),
        ({"Modality": "RTIMAGE", "GantryAngle": 90, "PatientPosition": "FFS"}, 0, (90, 0)),
        ({"Modality": "RTIMAGE", "GantryAngle": 30, "PatientPosition": "HFP"}, 0, (30, 0)),
    ],
)
def test_header_angles(tmp_path, tags, frame, expected):
    path = write_dicom(tmp_path / "a", np.stack([np.eye(16, dtype=np.uint8)] * 3), **tags)
    angles = read_radiograph(path, frame).c_arm_angles
    assert (angles and angles[:2]) == (expected and pytest.approx(expected, abs=1e-9))


def test_the_shape_of_the_pixels_is_kept_when_their_size_is_a_guess(read):
    radiograph = read(PixelAspectRatio=[2, 1])  # 60 columns, and 40 rows twice as tall
    assert radiograph.assumed["pixel_spacing"] == radiograph.pixel_spacing == (430 / 80, 430 / 40)
    assert read(PixelAspectRatio=[2, 1], IntensifierSize=240).assumed["pixel_spacing"] == (4, 8)
    assert "pixel_spacing" not in radiograph.with_geometry(pixel_spacing=(1, 2)).assumed


@pytest.mark.parametrize(("angle", "expected"), [("Primary", (-220.5, 19.5)), ("Secondary", (29.5, 144.5))])
def test_a_slanting_beam_moves_the_principal_point(read, angle, expected):
    tags = {"ImagerPixelSpacing": [4, 2], "DistanceSourceToDetector": 1000, f"Detector{angle}Angle": 30}
    radiograph = read(**tags)
    assert (*radiograph.principal_point, radiograph.sdd) == pytest.approx((*expected, 866.025), abs=1e-3)


def test_decoders_print_nothing(shared_data, capfd):
    read_radiograph(shared_data / "dicom" / "RG2_JPLY.dcm")
    assert capfd.readouterr() == ("", "")

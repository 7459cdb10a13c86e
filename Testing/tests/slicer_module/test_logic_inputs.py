"""However an image reached the scene, xraypose must get what the command line would."""

from types import SimpleNamespace

import numpy as np
import pytest
import slicer
from PIL import Image
from pydicom import dcmread
from scipy.spatial.transform import Rotation

from dicom_writer import write_dicom
from slicer_host import nodes
from slicer_host.scene import open_scene, save_scene
from ViewpointEstimationLib.logic.CtInput import CtInput
from xraypose import Estimator, InputError, read_radiograph
from xraypose.geometry.metrics import projected_error
from xraypose.geometry.volume import transform_points
from xraypose.io.dicom_file import DicomFile
from xraypose.io.overlay import windowed

pytestmark = pytest.mark.full

SINGLE_FILE = 4
HEADER = {"ImagerPixelSpacing": [0.5, 0.84], "DistanceSourceToDetector": 1100}
SHUTTER = {"ShutterShape": "CIRCULAR", "CenterOfCircularShutter": [224, 256], "RadiusOfCircularShutter": 220}


@pytest.fixture(scope="module")
def film(pair):
    return windowed(pair[1].pixels).astype(np.uint16) * 16


@pytest.fixture
def load(logics):
    return lambda path: logics.Volumes.AddArchetypeVolume(str(path), "film", SINGLE_FILE)


def assert_same(ours, theirs):
    assert {**vars(ours), "pixels": 0, "exposed": 0} == {**vars(theirs), "pixels": 0, "exposed": 0}
    assert np.array_equal(ours.pixels, theirs.pixels)
    assert np.array_equal(ours.exposed, theirs.exposed)


def test_monochrome1_which_slicer_has_inverted_gives_the_files_pose(logic, load, film, pair, tmp_path):
    tags = {
        "ImagerPixelSpacing": [0.84, 0.84],
        "DistanceSourceToDetector": 1100,
        "BitsStored": 12,
        "HighBit": 11,
    }
    path = write_dicom(tmp_path / "a.dcm", 4095 - film, PhotometricInterpretation="MONOCHROME1", **tags)
    node = load(path)
    assert np.array_equal(nodes.pixels(node), film)
    logic.loadSample()
    result = logic.estimate(radiograph=node)
    assert not result.inverted
    assert result.projection == pytest.approx(Estimator(pair[0]).estimate(read_radiograph(path)).projection)


@pytest.mark.parametrize("tags", [{}, SHUTTER, {"PixelIntensityRelationship": "LIN", "Modality": "XA"}])
def test_a_dicom_file_loaded_directly_keeps_its_header(logic, load, film, tmp_path, tags):
    path = write_dicom(tmp_path / "a.dcm", film, **HEADER, **tags)
    assert_same(logic.radiographs.radiograph(load(path)), read_radiograph(path))


def test_real_dicom_files_are_read_as_on_the_command_line(logic, load, shared_data):
    compared = 0
    for path in sorted((shared_data / "dicom").rglob("*.dcm")):
        if (node := load(path)) is not None:
            assert_same(logic.radiographs.radiograph(node), read_radiograph(path))
            slicer.mrmlScene.RemoveNode(node)
            compared += 1
    assert compared >= 5


@pytest.mark.parametrize(
    ("name", "mode"), [("a.png", "RGB"), ("a.png", "RGBA"), ("a.png", "P"), ("a.jpg", "L")]
)
def test_a_picture_has_no_spacing_until_the_user_types_one(logic, film, tmp_path, name, mode):
    colour = np.dstack([film // 16, film // 20, film // 32]).astype(np.uint8)
    Image.fromarray(colour).convert(mode).save(path := tmp_path / name, dpi=(300, 300))
    node = nodes.load_picture(path)
    assert_same(logic.radiographs.radiograph(node), read_radiograph(path))
    assert "pixel_spacing" in logic.radiographs.radiograph(node).assumed
    node.SetSpacing(0.3, 0.4, 1)
    assert logic.radiographs.radiograph(node).pixel_spacing == (0.3, 0.4)


def test_a_colour_volume_with_no_file_is_made_grey(logic, film):
    colour = np.repeat(film[None, ..., None] // 16, 3, axis=3).astype(np.uint8)
    node = slicer.util.addVolumeFromArray(colour, nodeClassName="vtkMRMLVectorVolumeNode")
    assert logic.radiographs.radiograph(node).pixels == pytest.approx(film // 16, abs=0.01)


@pytest.fixture
def run_file(film, tmp_path):
    frames = np.stack([film, film[::-1], film[:, ::-1]])
    return write_dicom(tmp_path / "run.dcm", frames, Modality="XA", **HEADER), frames


def test_a_sequence_proxy_gives_the_frame_shown_and_keeps_corrections(logic, logics, run_file, monkeypatch):
    path, frames = run_file
    uid = dcmread(path).SOPInstanceUID
    monkeypatch.setattr(
        slicer, "dicomDatabase", SimpleNamespace(fileForInstance={uid: path}.get), raising=False
    )
    sequence = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceNode")
    for number, frame in enumerate(frames):
        node = slicer.util.addVolumeFromArray(frame[None])
        node.SetAttribute("DICOM.instanceUIDs", uid)
        sequence.SetDataNodeAtValue(node, str(number))
        slicer.mrmlScene.RemoveNode(node)
    browser = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode")
    browser.AddSynchronizedSequenceNode(sequence)
    logics.Sequences.UpdateProxyNodesFromSequences(browser)
    proxy = browser.GetProxyNode(sequence)
    logic.radiographs.correct(proxy, sdd=990.0)
    for number in (2, 1):
        browser.SetSelectedItemNumber(number)
        assert_same(logic.radiographs.radiograph(proxy), read_radiograph(path, number).with_geometry(sdd=990))


def test_a_run_loaded_as_one_volume_has_a_frame_to_choose(logic, load, run_file):
    node = load(run_file[0])
    logic.radiographs.setFrame(node, 2)
    assert_same(logic.radiographs.radiograph(node), read_radiograph(run_file[0], 2))
    with pytest.raises(InputError, match="no frame 3"):
        logic.radiographs.setFrame(node, 3)


def test_pixels_edited_in_slicer_are_used_in_place_of_the_files(logic, load, film, tmp_path):
    node = load(write_dicom(tmp_path / "a.dcm", film, **HEADER))
    logic.radiographs.radiograph(node)
    slicer.util.arrayFromVolume(node)[0, 200:220, 200:260] = 7
    slicer.util.arrayFromVolumeModified(node)
    radiograph = logic.radiographs.radiograph(node)
    assert (radiograph.pixels[210, 230], radiograph.sdd, radiograph.pixel_spacing) == (7, 1100, (0.84, 0.5))


def test_an_image_resampled_in_slicer_does_not_keep_its_files_spacing(logic, load, film, tmp_path):
    node = load(write_dicom(tmp_path / "a.dcm", film, **HEADER, **SHUTTER))
    slicer.util.updateVolumeFromArray(node, film[None, ::2, ::2])
    node.SetSpacing(1.68, 1.0, 1)
    radiograph = logic.radiographs.radiograph(node)
    assert (radiograph.pixel_spacing, radiograph.sdd, radiograph.exposed) == ((1.68, 1.0), 1100, None)


def test_a_file_that_only_slicer_can_decode_still_gives_its_geometry(
    logic, load, film, tmp_path, monkeypatch
):
    node = load(write_dicom(tmp_path / "a.dcm", film, **HEADER))
    monkeypatch.setattr(DicomFile, "stored_values", lambda *_: 1 / 0)
    radiograph = logic.radiographs.radiograph(node)
    assert radiograph.sdd == 1100
    assert np.array_equal(radiograph.pixels, film)


def test_the_header_outlives_its_file_in_a_saved_scene(logic, load, film, tmp_path):
    path = write_dicom(tmp_path / "a.dcm", film, **HEADER, **SHUTTER)
    logic.parameters.radiograph = load(path)
    before = logic.radiographs.radiograph(logic.parameters.radiograph)
    save_scene(tmp_path / "scene.mrb")
    path.unlink()
    open_scene(tmp_path / "scene.mrb")
    assert_same(type(logic)().radiographs.radiograph(logic.parameters.radiograph), before)
    assert "secret" not in str(logic.parameters.node).lower()


def test_corrections_belong_to_one_xray_and_can_be_taken_back(logic, pair):
    first, second = (logic.radiographs.add(pair[1], name) for name in "ab")
    logic.radiographs.correct(first, sdd=900.0, mirrored=False)
    assert [logic.radiographs.radiograph(node).sdd for node in (first, second)] == [900, 1100]
    with pytest.raises(InputError, match="sdd must be"):
        logic.radiographs.correct(first, sdd=-1.0)
    logic.radiographs.correct(first, sdd=None)
    assert logic.radiographs.corrections(first) == {"mirrored": False}


def test_the_pose_is_in_the_world_of_a_ct_under_two_transforms(logic, pair):
    truth = logic.loadSample()
    turn, shift = np.eye(4), np.eye(4)
    turn[:3, :3], shift[:3, 3] = Rotation.from_rotvec([0.3, -0.2, 0.5]).as_matrix(), (40, -70, 300)
    nodes.add_transform(shift, nodes.add_transform(turn, logic.parameters.ct))
    nodes.add_transform(turn, logic.parameters.radiograph)
    camera, corners = logic.estimate().camera, pair[0].corners
    assert np.abs(camera.project(transform_points(shift @ turn, corners)) - truth.project(corners)).max() < 1


def test_a_ct_put_under_the_result_does_not_feed_back(estimated, pair):
    estimated.parameters.ct.SetAndObserveTransformNodeID(estimated.outputs["ctToRadiograph"].GetID())
    estimated.refine()
    assert projected_error(estimated.pose.camera, pair[2], pair[0].corners) < 1


def test_moving_the_ct_takes_the_verdict_away(estimated):
    nodes.add_transform([[1, 0, 0, 5], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]], estimated.parameters.ct)
    estimated.draw()
    assert estimated.pose.wasMoved


def test_a_bent_ct_is_resampled(logic):
    voxels = np.full((40, 40, 40), -1000, np.int16)
    voxels[4:7, 19:22, 36:39] = voxels[33:36, 19:22, 36:39] = 1000
    node = slicer.util.addVolumeFromArray(voxels, np.diag([2.0, 2, 2, 1]))
    # The upper half of the world looks 12 mm to the left for its voxels, so its bead leaves the old grid.
    displacements = np.zeros((4, 2, 2, 3))
    displacements[2:, ..., 0] = -12
    nodes.add_warp(displacements, (-50, -50, -5), (200, 200, 30), node)
    cts = CtInput(logic.outputs)
    assert cts.estimator(node) is cts.estimator(node)
    beads = cts.estimator(node).ct.points_above(0, per_axis=100)
    for is_upper, expected in ((False, (74, 40, 10)), (True, (86, 40, 68))):
        assert beads[(beads[:, 2] > 40) == is_upper].mean(axis=0) == pytest.approx(expected, abs=0.7)
    assert np.array_equal(slicer.util.arrayFromVolume(node), voxels)


def test_a_distorted_xray_is_straightened_by_its_parent(logic):
    ramp = np.indices((1, 41, 41))[2].astype(np.float32)
    node = slicer.util.addVolumeFromArray(ramp)
    displacements = np.zeros((2, 2, 2, 3))
    displacements[..., 0] = [-8, 8]  # 0.2 mm for each mm from the middle column
    nodes.add_warp(displacements, (-20, -20, -10), (80, 80, 20), node)
    radiograph = logic.radiographs.radiograph(node)
    assert radiograph.pixels[20, [10, 20, 30]] == pytest.approx([8, 20, 32], abs=0.05)
    assert list(radiograph.exposed[20, [0, 20, 40]]) == [False, True, False]


@pytest.mark.parametrize(
    ("ct", "xray", "message"),
    [
        (np.full((9, 9, 9), -1000), None, "bad CT.*only air"),
        (np.zeros((1, 30, 30)), None, "bad CT.*3D volume"),
        (np.zeros((9, 9, 9, 3)), None, "bad CT.*colours"),
        (None, np.zeros((1, 30, 30)), "bad X-ray.*blank"),
    ],
)
def test_bad_input_is_refused_by_name(logic, ct, xray, message):
    def add(array, name):
        kind = "vtkMRMLVectorVolumeNode" if array.ndim == 4 else "vtkMRMLScalarVolumeNode"
        return slicer.util.addVolumeFromArray(array.astype(np.int16), None, name, kind)

    logic.loadSample()
    with pytest.raises(InputError, match=message):
        logic.estimate(ct is not None and add(ct, "bad CT"), xray is not None and add(xray, "bad X-ray"))


def test_missing_empty_and_doubled_inputs_are_refused(logic):
    with pytest.raises(InputError, match="choose a CT"):
        logic.estimate()
    with pytest.raises(InputError, match="estimate a viewpoint first"):
        logic.refine()
    logic.loadSample()
    with pytest.raises(InputError, match="same volume"):
        logic.estimate(radiograph=logic.parameters.ct)
    with pytest.raises(InputError, match="empty"):
        logic.estimate(radiograph=slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode"))


def test_only_a_sole_candidate_is_selected_unasked(logic):
    ct = slicer.util.addVolumeFromArray(np.zeros((9, 9, 9)))
    for _ in range(2):
        slicer.util.addVolumeFromArray(np.zeros((1, 30, 30)))
    logic.selectObviousInputs()
    assert (logic.parameters.ct, logic.parameters.radiograph) == (ct, None)

"""What the logic gives the core for regions, views, runs, points and models, and what it keeps."""

import json
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
from PIL import Image
from scipy.spatial.transform import Rotation

from dicom_writer import write_dicom
from slicer_host import cases, nodes
from slicer_host.scene import open_scene, save_scene
from ViewpointEstimationLib.logic import Packages
from ViewpointEstimationLib.logic.Classifiers import BUILT_IN
from ViewpointEstimationLib.logic.Logic import Logic
from ViewpointEstimationLib.logic.RadiographSource import browserOf
from xraypose import Estimator, InputError, Radiograph, Result, export_camera, read_radiograph
from xraypose.estimate.candidate import Candidate
from xraypose.estimate.export import FORMATS
from xraypose.estimate.seeker import Seeker
from xraypose.estimate.tracker import Tracker
from xraypose.geometry.metrics import geodesic_degrees
from xraypose.geometry.volume import transform_points
from xraypose.io.markups import read_markups
from xraypose.io.result_files import write_camera
from xraypose.threads import ignore_progress

pytestmark = pytest.mark.full

matrix_of = slicer.util.arrayFromTransformMatrix
OBLIQUE = np.array([[0, -2, 0, 40], [1.6, 0, 1.8, -30], [-1.2, 0, 2.4, 10], [0, 0, 0, 1]])
SHIFT = np.array([[1, 0, 0, 5], [0, 1, 0, -7], [0, 0, 1, 11], [0, 0, 0, 1]])


def at(primary):
    return Result(cases.view(primary), "reliable", "", 1.0, 0.9, False, (), {})


def inside(mask):
    return transform_points(mask.ras_from_ijk, np.argwhere(mask.voxels)[:, ::-1])


def primary(logic):
    return round(logic.pose.camera.c_arm_angles.primary)


@pytest.fixture
def tracked(logic, monkeypatch):
    """Two bones in a run of three frames that Slicer has loaded as one volume. Frame n is at LAO 10 n."""
    frames = np.stack([np.eye(280, 300, dtype=np.uint16) * (number + 1) for number in range(3)])
    monkeypatch.setattr(Tracker, "follow", lambda _, views, __: [at(10 * (views[0].pixels.max() - 1))])
    cases.select(logic)
    logic.parameters.radiograph = slicer.util.addVolumeFromArray(frames, np.diag([-1.5, -1.5, 1, 1]), "run")
    logic.parameters.region = cases.add_label_map(cases.halves(), cases.small_ct().ras_from_ijk)
    logic.track()
    return logic


@pytest.mark.parametrize("kind", ["label map", "segmentation"])
def test_a_mask_lies_where_slicer_shows_it(logic, kind):
    labels = np.zeros((9, 8, 7), np.uint8)
    labels[5, 3, 2], labels[2, 6, 4] = 1, 2
    node = (cases.add_label_map if kind == "label map" else cases.add_segmentation)(labels, OBLIQUE)
    nodes.add_transform(SHIFT, node)
    found = np.vstack([inside(mask) for mask in logic.regions.masks(node).values()])
    assert found == pytest.approx(transform_points(SHIFT @ OBLIQUE, [[2, 3, 5], [4, 6, 2]]))


def test_an_roi_is_its_box(logic):
    roi = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsROINode")
    roi.SetCenter(10, 20, 30)
    roi.SetSize(40, 60, 80)
    nodes.add_transform([[0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 5], [0, 0, 0, 1]], roi)
    (points,) = map(inside, logic.regions.masks(roi).values())
    assert (points.mean(axis=0), np.ptp(points, axis=0)) == (
        pytest.approx((-20, 10, 35)),
        pytest.approx((60, 40, 80), rel=0.02),
    )


def test_hidden_segments_are_left_out_and_equal_names_are_told_apart(logic):
    labels = np.arange(4, dtype=np.uint8).repeat(4).reshape(4, 2, 2)
    node = cases.add_segmentation(labels, np.eye(4), "rib", "rib", "skin")
    node.GetDisplayNode().SetSegmentVisibility(node.GetSegmentation().GetNthSegmentID(2), False)
    assert list(logic.regions.masks(node)) == ["rib", "rib (2)"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (np.zeros(64), "labels: it marks nothing"),
        (np.arange(64), "at most 40"),
        (np.ones(64), "outside the CT"),
    ],
)
def test_a_useless_region_is_refused(logic, labels, message):
    cases.select(logic, cases.shot(cases.view(0)))
    far = SHIFT + np.outer([9000, 0, 0, 0], [0, 0, 0, 1])
    logic.parameters.region = cases.add_label_map(labels.astype(np.int16).reshape(4, 4, 4), far)
    with pytest.raises(InputError, match=message):
        logic.estimate()


def test_refining_one_bone_in_one_frame_keeps_the_rest(tracked, monkeypatch):
    browserOf(tracked.parameters.radiograph).SetSelectedItemNumber(1)
    tracked.draw()
    tracked.solution.show("Label 2")
    monkeypatch.setattr(Estimator, "refine", lambda *_: at(17))
    tracked.refine()
    degrees = slicer.util.arrayFromTableColumn(tracked.outputs["joints"], "Degrees")
    assert degrees == pytest.approx([0, 7, 0], abs=1e-3)
    played = tracked.outputs.family("tracked")["Label 2"]
    assert np.allclose(matrix_of(played), matrix_of(tracked.outputs["ctToRadiograph"]), atol=1e-3)


def test_tracking_again_reuses_its_nodes(tracked):
    before = nodes.node_ids()
    tracked.track()
    assert nodes.node_ids() == before


def test_a_tracked_run_still_plays_in_a_reopened_scene(tracked, tmp_path):
    save_scene(tmp_path / "scene.mrb")
    open_scene(tmp_path / "scene.mrb")
    logic = Logic()
    browserOf(logic.parameters.radiograph).SetSelectedItemNumber(2)
    logic.draw()
    assert (primary(logic), logic.doubt) == (20, "")
    played = logic.outputs.family("tracked")["Label 1"]
    assert np.allclose(matrix_of(played), matrix_of(logic.outputs["ctToRadiograph"]), atol=0.01)


def test_a_later_estimate_of_the_whole_ct_leaves_no_stale_bones(tracked, monkeypatch):
    monkeypatch.setattr(Estimator, "estimate", lambda *_: at(40))
    tracked.parameters.region = None
    tracked.estimate()
    assert (tracked.outputs.family("boneToRadiograph"), tracked.outputs["joints"]) == ({}, None)
    browserOf(tracked.parameters.radiograph).SetSelectedItemNumber(2)
    assert "has changed" in tracked.doubt


def test_two_runs_with_cameras_are_tracked_together(logic, monkeypatch, tmp_path):
    ct, rig = cases.small_ct(), [cases.view(170, 5, 0), cases.view(95, -10, 10)]
    turns = Rotation.from_rotvec(np.outer(range(3), [1, -0.5, 2]), degrees=True).as_matrix()
    truths = [Candidate(tuple(rig), (1, 1)).carried(turn, ct.centre).cameras for turn in turns]
    frames = [[cases.shot(truth[view]).pixels for truth in truths] for view in range(2)]
    # One is a volume of frames with Autoscoper's camera; the other a sequence with a negated bare matrix.
    cases.select(logic)
    volume = np.stack([0 * frames[0][0], *frames[0]])
    logic.parameters.radiograph = slicer.util.addVolumeFromArray(volume, np.eye(4), "first")
    logic.radiographs.setFrame(logic.parameters.radiograph, 1)
    logic.loadCalibration(export_camera(rig[0], "autoscoper", tmp_path, "first").paths[0])
    first, *rest = map(Image.fromarray, [frames[1][0], *frames[1]])
    first.save(tmp_path / "second.tif", save_all=True, append_images=rest)
    logic.loadRun(tmp_path / "second.tif")
    bare = {"projection": (-rig[1].projection).tolist(), "image_size": [300, 280], "pixel_spacing": [1.5] * 2}
    (tmp_path / "second.json").write_text(json.dumps(bare))
    logic.loadCalibration(tmp_path / "second.json")
    searches, search = [], Seeker.together
    monkeypatch.setattr(Seeker, "together", lambda *given: searches.append(1) or search(*given))

    blank, *found = logic.track()
    assert (blank, len(searches)) == ({}, 1)
    for results, truth in zip(found, truths, strict=True):
        assert results[""].source == pytest.approx(truth[1].source, abs=1.5)

    def check_the_last_frame():
        for view, truth in zip(logic.solution.views, truths[2], strict=True):
            logic.parameters.radiograph = view
            logic.draw()
            assert (logic.pose.camera.source, logic.doubt) == (pytest.approx(truth.source, abs=1.5), "")
        played = logic.outputs.family("tracked")["CT in view 2"]
        assert np.allclose(matrix_of(played), matrix_of(logic.outputs["ctToRadiograph"]), atol=0.01)
        in_rig = matrix_of(logic.outputs.family("trackedInRig")["CT"])
        assert transform_points(in_rig, ct.corners) == pytest.approx(
            ct.centre + (ct.corners - ct.centre) @ turns[2], abs=0.7
        )

    browserOf(logic.parameters.radiograph).SetSelectedItemNumber(3)
    logic.draw()
    check_the_last_frame()
    logic.pose.nudge(shift=(4, 0, 9))
    logic.refine()
    assert [*logic.solution.frames(0)[3][""].assumed] == ["pixel_spacing", "sdd"]
    save_scene(tmp_path / "scene.mrb")
    open_scene(tmp_path / "scene.mrb")
    check_the_last_frame()


def test_runs_of_unlike_lengths_are_not_tracked_together(logic, tmp_path):
    write_camera(tmp_path / "camera.json", cases.view(0))
    cases.select(logic)
    for name, count in (("long", 3), ("short", 2)):
        frames = np.stack([np.eye(280, 300)] * count)
        logic.parameters.radiograph = slicer.util.addVolumeFromArray(frames, np.eye(4), name)
        logic.loadCalibration(tmp_path / "camera.json")
    with pytest.raises(InputError, match="long has 3, short has 2"):
        logic.track()


def test_runs_are_solved_together_at_the_selected_ones_frame(logic, monkeypatch, tmp_path):
    given, frames = [], np.stack([np.eye(280, 300, dtype=np.uint8) * number for number in (1, 2, 3)])
    monkeypatch.setattr(Tracker, "follow", lambda _, views, __: given.extend(views) or [at(0)] * 3)
    write_camera(tmp_path / "camera.json", cases.view(0))
    cases.select(logic)
    for is_sequence in (False, True, True):
        node = slicer.util.addVolumeFromArray(frames, np.eye(4), "run")
        logic.parameters.radiograph = logic.runs.asSequence(node, ignore_progress) if is_sequence else node
        logic.loadCalibration(tmp_path / "camera.json")
    browserOf(logic.parameters.radiograph).SetSelectedItemNumber(2)
    logic.estimateTogether()
    assert [view.pixels.max() for view in given] == [3, 3, 3]


def test_a_spacing_that_autoscopers_camera_lacks_can_be_given_afterwards(logic, tmp_path):
    film = cases.select(logic, Radiograph(np.eye(280, 300)))
    logic.loadCalibration(export_camera(cases.view(0), "autoscoper", tmp_path, "cam").paths[0])
    assert logic.radiographs.guessed(film) == ["pixel_spacing", "sdd"]
    logic.radiographs.correct(film, pixel_spacing=(1.5, 430 / 300))  # as the panel's first box gives it
    assert logic.radiographs.radiograph(film).pixel_spacing == pytest.approx((1.5, 1.5))
    distances = logic.radiographs.calibration(film).sdd, logic.radiographs.radiograph(film).sdd
    assert (distances, logic.radiographs.guessed(film)) == (pytest.approx((1050, 1050)), [])


@pytest.mark.parametrize("suffix", ["nrrd", "nii.gz", "mha"])
@pytest.mark.parametrize(("spacing", "read"), [((1, 1), None), ((0.5, 1), (0.5, 1))])
def test_a_flat_volume_file_has_the_command_lines_spacing(logic, tmp_path, suffix, spacing, read):
    image, path = sitk.GetImageFromArray(np.eye(20, dtype=np.float32)), tmp_path / f"film.{suffix}"
    image.SetSpacing(spacing)
    sitk.WriteImage(image, path)
    loaded = logic.loadRadiograph(path), nodes.load_volume(path)
    found = [read_radiograph(path), *map(logic.radiographs.radiograph, loaded)]
    assert [each.pixel_spacing for each in found] == [read] * 3


def test_a_dicom_run_keeps_its_geometry(logic, tmp_path):
    frames = np.random.default_rng(0).integers(0, 999, (3, 20, 24), np.uint16)
    tags = {"Modality": "XA", "ImagerPixelSpacing": [0.4, 0.3], "DistanceSourceToDetector": 1200}
    proxy = logic.loadRun(write_dicom(tmp_path / "run.dcm", frames, **tags))
    read = []
    for frame in range(3):
        browserOf(proxy).SetSelectedItemNumber(frame)
        read.append(logic.radiographs.radiograph(proxy))
    expected = [read_radiograph(tmp_path / "run.dcm", frame).pixels for frame in range(3)]
    assert np.array_equal([each.pixels for each in read], expected)
    assert {(each.pixel_spacing, each.sdd) for each in read} == {((0.3, 0.4), 1200)}


def test_views_are_refused_without_cameras_that_fit(logic, tmp_path):
    cases.select(logic, cases.shot(cases.view(0)))
    write_camera(tmp_path / "small.json", cases.view(0).resized((30, 28)))
    with pytest.raises(InputError, match=r"small\.json: the camera is calibrated for 30x28"):
        logic.loadCalibration(tmp_path / "small.json")
    with pytest.raises(InputError, match="two or more"):
        logic.estimateTogether()


def test_points_become_pixels_wherever_the_xray_is_shown(logic):
    film = cases.select(logic, cases.shot(cases.view(0)))
    nodes.add_transform(OBLIQUE, film)
    pixels = np.array([[10.0, 20, 0], [200, 30, 0], [90, 250, 0]])
    lists = [slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode") for _ in range(2)]
    for node in lists:
        slicer.util.updateMarkupsControlPointsFromArray(node, transform_points(OBLIQUE, pixels * -1.5))
    assert logic.points.matches(*lists)[0] == pytest.approx(pixels[:, :2])
    lists[0].SetNthControlPointPosition(1, 0, 0, 500)
    with pytest.raises(InputError, match=r"point 2 .* does not lie on the X-ray"):
        logic.estimateFromPoints(*lists)
    lists[1].RemoveNthControlPoint(0)
    with pytest.raises(InputError, match="the X-ray has 3 and the CT 2"):
        logic.estimateFromPoints(*lists)


@pytest.mark.parametrize("system", ["RAS", "LPS"])
@pytest.mark.parametrize(("kind", "suffix"), [("Fiducial", "fcsv"), ("Json", "mrk.json")])
def test_the_command_line_reads_the_points_that_slicer_saves(logics, tmp_path, kind, suffix, system):
    node, points = (
        slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode"),
        np.arange(12.0).reshape(4, 3),
    )
    slicer.util.updateMarkupsControlPointsFromArray(node, points)
    node.SetNthControlPointLabel(0, 'a "rib", left')
    node.UnsetNthControlPointPosition(1)
    storage = slicer.mrmlScene.AddNewNodeByClass(f"vtkMRMLMarkups{kind}StorageNode")
    storage.SetCoordinateSystem(getattr(storage, f"CoordinateSystem{system}"))
    storage.SetFileName(str(path := tmp_path / f"F.{suffix}"))
    assert storage.WriteData(node)
    assert read_markups(path) == pytest.approx(points[[0, 2, 3]])


def test_a_model_gives_the_search_its_hints(logic, pip, monkeypatch, answer):
    given = []
    monkeypatch.setattr(Estimator, "estimate", lambda *_, hints: given.extend(hints) or replace(answer))
    truth = logic.loadSample()
    logic.parameters.model = BUILT_IN
    with pytest.raises(InputError, match="needs the Python package onnxruntime"):
        logic.estimate()
    logic.install(Packages.CLASSIFYING)
    logic.estimate()
    assert geodesic_degrees(given[0], truth.rotation) < 15
    assert logic.outputs["sphere"].GetMesh().GetCenter() == pytest.approx(logic.pose.ct.centre, abs=1)


def test_a_foreign_model_is_refused_by_name(logic, tmp_path):
    (tmp_path / "other.onnx").write_bytes(b"something else")
    with pytest.raises(InputError, match=r"other\.onnx: this is not a model"):
        logic.loadModel(tmp_path / "other.onnx")
    assert logic.parameters.model == ""


def test_every_format_that_needs_no_more_packages_gives_the_pose_back(logic, monkeypatch, tmp_path):
    monkeypatch.setattr(Estimator, "estimate", lambda *_: at(40))
    cases.select(logic, cases.shot(truth := cases.view(40)))
    logic.estimate()
    for to in FORMATS.keys() - {"xreg"}:
        camera = logic.readCamera(logic.export(to, tmp_path).paths[0])
        assert camera.source == pytest.approx(truth.source, abs=0.01), to

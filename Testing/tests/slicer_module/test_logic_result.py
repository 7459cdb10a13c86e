"""The output nodes of an estimate, on Slicer's real scene."""

from concurrent.futures import CancelledError
from dataclasses import replace
from unittest import TestCase

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
from scipy import ndimage

from slicer_host import nodes
from slicer_host.scene import open_scene, save_scene
from ViewpointEstimationLib import SelfTest
from ViewpointEstimationLib.logic.Logic import Logic
from xraypose import Camera, Estimator, InputError, Radiograph, Volume
from xraypose.geometry.metrics import projected_error
from xraypose.io.result_files import tfm_text
from xraypose.threads import ignore_progress

pytestmark = pytest.mark.full

matrix_of = slicer.util.arrayFromTransformMatrix
BEAD = np.array([31.0, -18.0, 22.0])


def brightest(image):
    """The (column, row) of the middle of the one bright spot."""
    return np.array(ndimage.center_of_mass(np.maximum(image - 0.5 * image.max(), 0))[::-1])


@pytest.fixture(params=[False, True], ids=["plain", "mirrored"])
def bead(request, logic, answer, monkeypatch):
    """A result for one bead, on an off-centre detector with oblong pixels. Returns the bead's pixel."""
    voxels = np.full((61, 61, 61), -1000, np.int16)
    voxels[40:43, 20:23, 44:47] = 3000
    placement = np.diag([2.0, 2, 2, 1])
    placement[:3, 3] = (-59, -60, -60)
    # The beam runs along +y, so the picture's x is the patient's right and its y is down the body.
    camera = Camera.from_pose(
        [[1, 0, 0], [0, 0, -1], [0, 1, 0]],
        (0, -618, 0),
        sdd=900,
        image_size=(200, 120),
        pixel_spacing=(1.0, 1.5),
        principal_point=(90, 70),
        mirrored=request.param,
    )
    monkeypatch.setattr(Estimator, "estimate", lambda *_: replace(answer, camera=camera))
    ct = slicer.util.addVolumeFromArray(voxels, placement)
    logic.estimate(ct, logic.radiographs.add(Radiograph(np.indices((120, 200))[0]), "film"))
    assert Volume(voxels, placement).contains(BEAD)
    magnified = 900 / 600 * BEAD
    return np.array([90 + (-1 if request.param else 1) * magnified[0], 70 - magnified[2] / 1.5])


@pytest.mark.parametrize("mirrored", [False, True])
def test_landmarks_land_within_a_pixel_of_their_place_in_the_sample_xray(logic, mirrored):
    SelfTest.checkEstimate(TestCase(), logic, ignore_progress, mirrored=mirrored)


def test_a_bead_lands_on_its_pixel_through_the_transforms_and_in_the_drr(logic, bead):
    assert SelfTest.pixelsThroughNodes(logic.outputs, BEAD[None])[0] == pytest.approx(bead, abs=1e-6)
    assert brightest(nodes.pixels(logic.outputs["drr"])) == pytest.approx(bead, abs=0.3)
    forward, inverse = (matrix_of(logic.outputs[role]) for role in ("radiographToCt", "ctToRadiograph"))
    assert forward @ inverse == pytest.approx(np.eye(4), abs=1e-9)
    assert np.linalg.det(forward) == pytest.approx(1)
    for role in ("xray", "drr"):
        assert nodes.ijk_to_ras(logic.outputs[role]) == pytest.approx(np.diag([-1, -1.5, 1, 1]))
        assert logic.outputs[role].GetParentTransformNode() is logic.outputs["radiographToCt"]


def test_the_camera_node_sees_what_the_detector_sees(logic, bead):
    camera = logic.outputs["sourceCamera"].GetCamera()
    view_from_ras = slicer.util.arrayFromVTKMatrix(
        camera.GetCompositeProjectionTransformMatrix(200 / 180, -1, 1)
    )
    x, y, _, w = view_from_ras @ [*BEAD, 1]
    side = -1 if logic.pose.result.mirrored else 1
    assert (99.5 + side * 100 * x / w, 59.5 - 60 * y / w) == pytest.approx(bead, abs=1e-6)
    beam = np.zeros(6)
    logic.outputs["beam"].GetRASBounds(beam)
    assert beam[2:4] == pytest.approx([-618, 282], abs=1e-3)


@pytest.mark.parametrize(
    ("nudge", "expected"),
    [
        ({"shift": (4, 0, 0)}, (6, 0)),
        ({"shift": (0, 4, 0)}, (0, 4)),
    ],
)
def test_a_nudge_moves_the_drr_the_way_it_says(logic, bead, nudge, expected):
    logic.pose.nudge(**nudge)
    logic.draw()
    assert brightest(nodes.pixels(logic.outputs["drr"])) - bead == pytest.approx(expected, abs=0.4)
    assert logic.pose.wasMoved


def test_a_positive_roll_is_clockwise_as_shown(logic, bead):
    middle = logic.pose.camera.project(logic.pose.ct.centre)
    logic.pose.nudge(turn=(0, 0, 10))
    before, after = bead - middle, logic.pose.camera.project(BEAD) - middle
    assert before[0] * after[1] - before[1] * after[0] > 0


def test_the_saved_transform_is_the_command_lines(estimated, tmp_path):
    storage = estimated.outputs["radiographToCt"].CreateDefaultStorageNode()
    storage.UnRegister(None)
    storage.SetFileName(str(tmp_path / "node.tfm"))
    assert storage.WriteData(estimated.outputs["radiographToCt"])
    (tmp_path / "command.tfm").write_text(tfm_text(estimated.pose.result.camera))
    ours, theirs = (sitk.ReadTransform(tmp_path / name) for name in ("node.tfm", "command.tfm"))
    for point in estimated.pose.ct.corners.tolist():
        assert ours.TransformPoint(point) == pytest.approx(theirs.TransformPoint(point), abs=1e-6)


def test_refine_undoes_a_nudge(estimated, pair):
    estimated.pose.nudge(shift=(6, -4, 10), turn=(2, -3, 2))
    corners = pair[0].corners
    assert projected_error(estimated.pose.camera, pair[2], corners) > 5
    estimated.refine()
    assert projected_error(estimated.pose.camera, pair[2], corners) < 1
    assert not estimated.pose.wasMoved


def test_choosing_an_alternative_moves_every_node(estimated):
    rival = estimated.pose.result.alternatives[0].camera
    estimated.pose.choose(1)
    estimated.draw()
    points = estimated.pose.ct.corners
    assert SelfTest.pixelsThroughNodes(estimated.outputs, points) == pytest.approx(rival.project(points))


def test_moving_the_inverse_moves_the_pose(estimated):
    inverse = matrix_of(estimated.outputs["ctToRadiograph"])
    inverse[0, 3] += 7
    slicer.util.updateTransformMatrixFromArray(estimated.outputs["ctToRadiograph"], inverse)
    estimated.draw()
    assert matrix_of(estimated.outputs["radiographToCt"]) == pytest.approx(np.linalg.inv(inverse))


def test_a_scaled_pose_is_refused_by_name(estimated):
    slicer.util.updateTransformMatrixFromArray(estimated.outputs["radiographToCt"], np.diag([2.0, 1, 1, 1]))
    with pytest.raises(InputError, match=r"Radiograph to CT.*must be rigid"):
        estimated.refine()


def test_the_checkerboard_shows_half_of_each_image(estimated):
    estimated.parameters.overlay = "checkerboard"
    estimated.draw()
    layer = nodes.pixels(estimated.outputs["overlay"])
    assert (layer > 0).mean() == pytest.approx(0.5, abs=0.01)
    assert (layer[10, 10], layer[74, 74]) == (0, 0)
    assert layer[10, 74] > 0


def test_estimating_again_reuses_the_nodes_and_leaves_the_inputs_alone(logic, quick_estimates):
    logic.loadSample()
    inputs = [logic.parameters.ct, logic.parameters.radiograph]
    parts = [part for node in inputs for part in (node, node.GetImageData(), node.GetDisplayNode())]
    times = [part.GetMTime() for part in parts]
    logic.estimate()
    logic.outputs["xray"].SetName("renamed")
    first = nodes.node_ids()
    Logic().estimate()
    assert nodes.node_ids() == first
    logic.registrationInputs()
    logic.startLive()
    assert [part.GetMTime() for part in parts] == times


def test_a_deleted_output_stays_deleted_until_the_next_estimate(estimated):
    slicer.mrmlScene.RemoveNode(estimated.outputs["beam"])
    estimated.draw()
    assert estimated.outputs["beam"] is None
    estimated.estimate()
    assert estimated.outputs["beam"] is not None
    slicer.mrmlScene.RemoveNode(estimated.outputs["radiographToCt"])
    estimated.draw()
    assert estimated.pose.result is None


@pytest.mark.parametrize("renumbered", [False, True])
def test_settings_and_results_survive_saving(estimated, tmp_path, renumbered):
    estimated.radiographs.correct(estimated.parameters.radiograph, sdd=1234.0)
    estimated.parameters.overlay = "blend"
    estimated.estimate()
    estimated.pose.choose(1)
    estimated.draw()
    camera, reason = estimated.pose.camera, estimated.pose.result.reason
    save_scene(tmp_path / "scene.mrb")
    slicer.mrmlScene.Clear()
    assert estimated.pose.result is None
    if renumbered:
        slicer.util.addVolumeFromArray(np.zeros((3, 3, 3)))
    open_scene(tmp_path / "scene.mrb", clear=not renumbered)

    logic, loaded = Logic(), nodes.node_ids()
    logic.draw()
    assert nodes.node_ids() == loaded
    assert (logic.pose.result.reason, logic.parameters.overlay) == (reason, "blend")
    assert projected_error(logic.pose.camera, camera, logic.pose.ct.corners) < 1e-3
    assert not (logic.pose.wasMoved or logic.radiographHasChanged)
    radiograph = logic.radiographs.radiograph(logic.parameters.radiograph)
    assert (radiograph.sdd, radiograph.pixel_spacing) == (1234, (0.84, 0.84))


@pytest.mark.parametrize("upset", ["cancel", "delete the CT", "delete the X-ray", "close the scene"])
def test_an_upset_in_mid_run_cancels_and_writes_nothing(logic, upset):
    logic.loadSample()
    upsets = {
        "cancel": logic.cancel,
        "delete the CT": lambda: slicer.mrmlScene.RemoveNode(logic.parameters.ct),
        "delete the X-ray": lambda: slicer.mrmlScene.RemoveNode(logic.parameters.radiograph),
        "close the scene": slicer.mrmlScene.Clear,
    }
    with pytest.raises(CancelledError):
        logic.estimate(progress=lambda done, step: upsets[upset]() if done > 0 else None)
    assert not logic.isBusy
    assert logic.outputs["radiographToCt"] is None


def test_simpleitk_registers_the_pair_from_the_saved_transform(estimated, pair, tmp_path):
    """The transform is spoiled in the detector's plane, and the registration must take it back."""
    given = estimated.registrationInputs()
    start, good = given["initialTransform"], matrix_of(given["initialTransform"])
    turn = np.radians(1.5)
    spoil = [
        [np.cos(turn), -np.sin(turn), 0, -2],
        [np.sin(turn), np.cos(turn), 0, 3],
        [0, 0, 1, 0],
        [0, 0, 0, 1],
    ]
    slicer.util.updateTransformMatrixFromArray(start, good @ spoil)
    files = {"fixedVolume": "fixed.nrrd", "movingVolume": "moving.nrrd", "initialTransform": "start.tfm"}
    for name, file in files.items():
        given[name].AddDefaultStorageNode(str(tmp_path / file))
        assert given[name].GetStorageNode().WriteData(given[name])
    fixed, moving = (
        sitk.ReadImage(tmp_path / file, sitk.sitkFloat32) for file in ("fixed.nrrd", "moving.nrrd")
    )
    saved = sitk.AffineTransform(sitk.ReadTransform(tmp_path / "start.tfm"))

    centre = fixed.TransformContinuousIndexToPhysicalPoint([(side - 1) / 2 for side in fixed.GetSize()])
    correction = sitk.Euler3DTransform(centre)
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMattesMutualInformation(50)
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(0.05, 1)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(1.0, 0.01, 100, gradientMagnitudeTolerance=1e-8)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetMovingInitialTransform(saved)
    method.SetInitialTransform(correction)
    method.Execute(fixed, moving)

    def error(moving_from_fixed):
        indices = [(column, row, 2) for column in (100, 400) for row in (100, 350)]
        found = [
            moving_from_fixed.TransformPoint(fixed.TransformIndexToPhysicalPoint(each)) for each in indices
        ]
        return np.linalg.norm(np.array(found)[:, :2] - 0.84 * np.array(indices)[:, :2], axis=1).mean()

    before, after = error(saved), error(sitk.CompositeTransform([saved, correction]))
    print(f"in the detector's plane: {before:.2f} mm before, {after:.2f} mm after")
    assert before > 4
    assert after < 1

"""A verdict goes when what it rested on changes, and a frame is solved with its own header."""

from dataclasses import replace

import numpy as np
import pytest
import slicer

from dicom_writer import write_dicom
from slicer_host import cases, nodes
from slicer_host.scene import open_scene, save_scene
from ViewpointEstimationLib.logic.Logic import Logic
from ViewpointEstimationLib.logic.RadiographSource import browserOf
from xraypose import Estimator, InputError, Radiograph, Result
from xraypose.estimate.tracker import Tracker

pytestmark = pytest.mark.full


def answer_of(camera):
    return Result(camera, "reliable", "", 1.0, 0.9, False, (), {})


def reopened(logic, folder):
    save_scene(folder / "scene.mrb")
    logic.close()
    open_scene(folder / "scene.mrb")
    return Logic()


def flip(node):
    voxels = slicer.util.arrayFromVolume(node)
    voxels[:] = voxels[::-1, ::-1].copy()
    slicer.util.arrayFromVolumeModified(node)


def warp(node):
    shifts = np.random.default_rng(0).normal(0, 6, (1, 6, 6, 3)).repeat(2, axis=0) * (1, 1, 0)
    parent = nodes.add_warp(shifts, (-450, -450, -5), (90, 90, 10), node)
    parent.GetTransformFromParent().SetInterpolationModeToCubic()  # as Slicer reads it back


@pytest.mark.parametrize(
    ("change", "doubt"),
    [
        (lambda logic: flip(logic.parameters.ct), "The CT has changed"),
        (lambda logic: warp(logic.parameters.radiograph), "geometry has changed"),
        (lambda logic: nodes.add_transform(np.eye(4) + 50 * np.eye(4, k=3), logic.parameters.ct), "Moved"),
    ],
)
def test_a_change_withdraws_the_verdict_at_once_and_for_good(estimated, tmp_path, change, doubt):
    change(estimated)
    assert doubt in estimated.doubt
    assert doubt in estimated.export("itk", tmp_path / "exports").notes[0]
    assert doubt in reopened(estimated, tmp_path).doubt


def test_a_warp_and_a_box_that_stay_keep_the_verdict_in_a_saved_scene(logic, answer, monkeypatch, tmp_path):
    monkeypatch.setattr(Estimator, "estimate", lambda *_, **__: answer)
    logic.loadSample()
    warp(logic.parameters.radiograph)
    logic.parameters.region = box = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsROINode")
    box.SetCenter(*logic.pose._ct.estimator(logic.parameters.ct).ct.centre)
    box.SetSize(60, 60, 60)
    logic.estimate()
    logic = reopened(logic, tmp_path)
    assert logic.doubt == ""
    logic.parameters.region.SetCenter(*np.add(logic.parameters.region.GetCenter(), (0, 0, 30)))
    assert "The region has changed" in logic.doubt
    assert not logic.solution.canAmend(logic.pose.ct)


@pytest.mark.parametrize("correction", [{"mirrored": False}, {"is_localizer": True}])
def test_a_correction_that_the_result_contradicts_withdraws_it(logic, answer, monkeypatch, correction):
    mirrored = replace(answer, camera=answer.camera.with_mirror(True))
    monkeypatch.setattr(Estimator, "estimate", lambda *_, **__: mirrored)
    logic.loadSample()
    logic.radiographs.correct(logic.parameters.radiograph, sdd=600.0)
    logic.estimate()
    assert logic.doubt == ""
    logic.radiographs.correct(logic.parameters.radiograph, **correction)
    assert "geometry has changed" in logic.doubt


def test_a_joint_verdict_rests_on_every_view_and_camera(logic, monkeypatch):
    cameras = [cases.view(180), cases.view(100)]
    monkeypatch.setattr(Tracker, "follow", lambda *_: list(map(answer_of, cameras)))
    cases.select(logic)
    pixels = np.random.default_rng(0).random(cameras[0].image_size[::-1])
    views = [logic.radiographs.add(Radiograph(pixels), name) for name in "ab"]
    for view, camera in zip(views, cameras, strict=True):
        logic.radiographs.calibrate(view, camera)
    logic.estimateTogether()
    logic.radiographs.calibrate(views[1], cases.view(110))
    assert "geometry of view 2 has changed" in logic.doubt
    logic.radiographs.calibrate(views[1], cameras[1])
    assert logic.doubt == ""
    flip(views[1])
    assert "View 2 has changed" in logic.doubt


def test_each_frame_of_a_run_keeps_its_own_geometry(logic, monkeypatch, tmp_path):
    geometries = [(1100, (1.2, 1.2)), (1050, (1.2, 1.2)), (1100, (1.2, 1.2)), (1000, (1.0, 1.0))]
    for index, (sdd, spacing) in enumerate(geometries):
        tags = {"Modality": "XA", "ImagerPixelSpacing": list(spacing), "DistanceSourceToDetector": sdd}
        write_dicom(tmp_path / "run" / f"{index}.dcm", np.eye(280, 300, dtype=np.uint16), **tags)

    def follow(_, radiographs, __):
        heard.append((radiographs[0].sdd, radiographs[0].pixel_spacing))
        return [answer_of(cases.view(0))]

    heard = []
    monkeypatch.setattr(Tracker, "follow", follow)
    cases.select(logic)
    logic.loadRun(tmp_path / "run")
    logic.track()
    assert heard == geometries
    logic = reopened(logic, tmp_path)
    browserOf(logic.parameters.radiograph).SetSelectedItemNumber(3)
    logic.draw()
    last = logic.radiographs.radiograph(logic.parameters.radiograph)
    assert (last.sdd, last.pixel_spacing, logic.doubt) == (*geometries[3], "")


def test_refining_one_frame_does_not_discard_a_run_whose_ct_has_changed(logic, monkeypatch):
    monkeypatch.setattr(Tracker, "follow", lambda *_: [answer_of(cases.view(0))])
    cases.select(logic)
    logic.parameters.radiograph = slicer.util.addVolumeFromArray(np.stack([np.eye(280, 300)] * 3))
    logic.track()
    flip(logic.parameters.ct)
    assert logic.doubt == "The CT has changed. Track the run again."
    with pytest.raises(InputError, match="track the run again"):
        logic.refine()
    assert len(logic.solution) == 3


def test_an_edited_xray_is_not_handed_over_as_it_was(estimated):
    flip(estimated.parameters.radiograph)
    with pytest.raises(InputError, match="has changed"):
        estimated.registrationInputs()


def test_points_of_one_xray_are_not_used_on_the_next(panel):
    logic = panel.logic
    logic.loadSample()
    logic.points.place("xrayPoints")
    logic.parameters.radiograph = logic.radiographs.add(Radiograph(np.eye(32)), "next")
    with pytest.raises(InputError, match="marked on another X-ray"):
        logic.estimateFromPoints()

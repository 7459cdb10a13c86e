"""Bones, views, runs, points, models and exports, worked in the panel and solved by the real estimator."""

import numpy as np
import pytest
import slicer
from PIL import Image

from slicer_host import cases, user, widgets
from xraypose import Camera, export_camera, read_camera
from xraypose.geometry.metrics import projected_error
from xraypose.geometry.volume import transform_points

pytestmark = pytest.mark.full

matrix_of = slicer.util.arrayFromTransformMatrix


def miss(logic, truth):
    return projected_error(logic.pose.camera, truth, cases.small_ct().points_above(200))


def column(table_node, name):
    values = table_node.GetTable().GetColumnByName(name)
    return [values.GetValue(row) for row in range(values.GetNumberOfValues())]


def test_segments_get_a_transform_each_and_a_table_of_their_angle(panel):
    logic, ct, truth = panel.logic, cases.small_ct(), cases.view(170, 5, 0)
    radiograph, turn = cases.bent(truth)
    cases.select(logic, radiograph)
    cases.add_segmentation(cases.halves(), ct.ras_from_ijk, "lower", "=upper")
    user.unfold(panel.bones)
    user.choose(panel.bones.selector.widget, "Segmentation")
    assert "Only Segmentation will be registered" in panel.statusLabel.text
    user.click(panel.estimateButton)

    assert miss(logic, truth) < 1.5
    assert "lower: " in panel.statusLabel.text
    assert "depth" in panel.result.errorsLabel.text
    assert column(logic.outputs["joints"], "About A") == pytest.approx([cases.TURN_DEGREES], abs=0.5)
    assert column(logic.outputs["joints"], "Moving") == ["'=upper"]
    lower, upper = logic.outputs.family("boneToRadiograph").values()
    assert np.allclose(matrix_of(lower, toWorld=True), np.eye(4), atol=1e-4)
    assert np.allclose(matrix_of(upper, toWorld=True)[:3, :3], turn[:3, :3], atol=0.01)

    before = slicer.util.arrayFromVolume(logic.outputs["drr"])[0].copy()
    user.click_row(panel.bones.bones.widget, 1)
    after = slicer.util.arrayFromVolume(logic.outputs["drr"])[0]
    assert before[:100].max() == after[-40:].max() == 0 < after[:100].max(), "each DRR is of one bone"
    assert np.allclose(matrix_of(upper, toWorld=True), np.eye(4), atol=1e-4)


def test_autoscopers_files_are_solved_together(panel, tmp_path):
    ct, truths, logic = cases.small_ct(), [cases.view(170, 5, 0), cases.view(100, -10, 20)], panel.logic
    for number, truth in enumerate(truths):
        export_camera(truth, "autoscoper", tmp_path, f"cam{number}", ct=ct, radiograph=cases.shot(truth))
    user.unfold(panel.load)
    widgets.QFileDialog.answers += [tmp_path / "cam0.autoscoper.ct.tif"] * 2
    user.click(panel.load.ctFileButton)
    assert "fill in TIFF voxels" in panel.statusLabel.text
    for box, side in zip(panel.load.voxelBoxes, ct.spacing, strict=True):
        user.type_into(box, f"{side:.4f}")
    user.click(panel.load.ctFileButton)
    user.unfold(panel.views)
    for number in range(2):
        widgets.QFileDialog.answers += [
            tmp_path / f"cam{number}.autoscoper.{end}" for end in ("xray.tif", "txt")
        ]
        user.click(panel.load.xrayButton)
        user.click(panel.views.addButton)
    user.click(panel.views.solveButton)

    # The stack has a frame of its own, and Autoscoper's pose takes it to the world of the cameras.
    world_from_stack = np.loadtxt(tmp_path / "cam0.autoscoper.tra", delimiter=",").reshape(4, 4)
    for number, truth in enumerate(truths):
        user.click_row(panel.views.table.widget, number)
        assert "Reliable" in panel.statusLabel.text
        assert transform_points(world_from_stack, logic.pose.camera.source) == pytest.approx(
            truth.source, abs=5
        )
        to_ct = list(logic.outputs.family("viewToCt").values())[number]
        assert np.allclose(matrix_of(to_ct), matrix_of(logic.outputs["radiographToCt"]), atol=1e-3)


def test_a_run_is_tracked_into_a_transform_that_plays_with_it(panel, tmp_path):
    logic, truths = panel.logic, [cases.view(170 + 1.5 * step, 5, step) for step in range(3)]
    frames = [np.zeros((280, 300)), *(cases.shot(truth).pixels * 1000 for truth in truths)]
    for number, pixels in zip((8, 9, 10, 11), frames, strict=True):
        Image.fromarray(pixels.astype(np.uint16)).save(tmp_path / f"frame{number}.tif")
    cases.select(logic)
    user.unfold(panel.run)
    widgets.QFileDialog.answers.append(tmp_path)
    user.click(panel.run.folderButton)
    logic.radiographs.correct(logic.parameters.radiograph, sdd=1050.0, pixel_spacing=(1.5, 1.5))
    user.click(panel.run.trackButton)

    assert "3 reliable" in panel.run.summaryLabel.text
    assert column(logic.outputs["frames"], "Frame") == [1, 2, 3]
    for frame in (3, 1, 2):
        user.type_into(panel.run.frameSlider, str(frame))
        assert miss(logic, truths[frame - 1]) < 1
        assert "Reliable" in panel.statusLabel.text
        tracked = logic.outputs.family("tracked")["CT"]
        assert np.allclose(matrix_of(tracked), matrix_of(logic.outputs["ctToRadiograph"]), atol=1e-3)
    user.type_into(panel.run.frameSlider, "0")
    assert "blank" in panel.statusLabel.text


def test_points_clicked_in_the_views_start_the_refinement(host, panel):
    logic, truth = panel.logic, cases.view(160, 10, 30)
    cases.select(logic, cases.shot(truth))
    points = cases.small_ct().centre + np.array([[90, 0, 80], [-80, 0, 60], [10, 0, -70], [-60, 0, -20]])
    on_film = np.pad(truth.project(points) * -1.5, ((0, 0), (0, 1)))
    user.unfold(panel.points)
    for button, name, places in (
        (panel.points.xrayButton, "XRay", on_film),
        (panel.points.ctButton, "Green", points),
    ):
        user.click(button)
        view = host.layout_area.views[name]
        ras_from_view = slicer.util.arrayFromVTKMatrix(view.logic.GetSliceNode().GetXYToRAS())
        for x, y, _ in transform_points(np.linalg.inv(ras_from_view), places):
            user.drag(view, *[(round(x), round(view.height() - 1 - y))] * 2, steps=0)
    assert panel.points.countLabel.text == "4 on the X-ray, and 4 on the CT."
    user.click(panel.points.solveButton)
    assert miss(logic, truth) < 1
    assert logic.display.showsResult


def test_a_model_needs_no_ct_and_asks_before_it_installs(host, panel, pip, pair):
    logic = panel.logic
    logic.parameters.radiograph = logic.radiographs.add(pair[1], "film")
    user.unfold(panel.model)
    assert not panel.estimateButton.enabled
    user.choose(panel.model.modelBox, "Built-in (chest)")
    user.click(panel.estimateButton)
    assert ("onnxruntime" in host.questions[0], pip, logic.outputs["sphere"]) == (True, [], None)

    host.agrees = True
    user.click(panel.estimateButton)
    assert f"numpy=={np.__version__}" in pip[0]
    assert "By the model alone: LAO" in panel.statusLabel.text
    sphere = logic.outputs["sphere"]
    heat = slicer.util.arrayFromModelPointData(sphere, "Probability")
    hottest = slicer.util.arrayFromModelPoints(sphere)[heat.argmax()]
    assert hottest @ -pair[2].rotation[2] / np.linalg.norm(hottest) > np.cos(np.radians(15))
    assert sphere.GetDisplayNode().GetVisibility()
    user.choose(panel.xraySelector, "None")
    assert not sphere.GetDisplayNode().GetVisibility()
    assert len(host.questions) == 2


def test_an_export_is_of_the_shown_pose_and_replaces_nothing(host, panel, quick_estimates, pip, tmp_path):
    panel.logic.loadSample()
    panel.logic.estimate()
    user.unfold(panel.export)
    user.choose(panel.export.formatBox, "nanodrr")
    cameras: list[Camera] = []
    for _ in range(2):
        widgets.QFileDialog.answers.append(tmp_path)
        user.click(panel.export.exportButton)
        cameras.append(panel.logic.pose.camera)
        panel.logic.pose.nudge(shift=(9, 0, 0))
    for name, camera in zip(("pose", "pose-2"), cameras, strict=True):
        assert read_camera(next(tmp_path.glob(f"{name}.*"))).source == pytest.approx(camera.source, abs=0.01)
    assert "Moved since" in panel.export.outcomeLabel.text

    host.agrees = True
    user.choose(panel.export.formatBox, "xReg")
    user.click(panel.export.exportButton)
    assert "pip could not install h5py" in panel.statusLabel.text

"""The real module file in the test host, worked with the mouse and the keyboard."""

import gc
import re
import time
import weakref
from pathlib import Path

import numpy as np
import pytest
import slicer
from PIL import Image
from PySide6 import QtCore, QtWidgets

from slicer_host import nodes, user, widgets
from slicer_host.pythonqt import unwrapped
from slicer_host.scene import no_swallowed_errors, open_scene, save_scene
from ViewpointEstimationLib.logic.Layout import viewCamera
from xraypose import Estimator, read_radiograph
from xraypose.geometry.metrics import projected_error
from xraypose.io.overlay import windowed
from xraypose.sample import SAMPLE_CT_PATH

pytestmark = pytest.mark.full

ROLES = ("cArm", "liveDrr", "liveBeam", "radiographToCt", "ctToRadiograph", "xray", "drr", "bones")


@pytest.fixture
def loaded(panel):
    user.unfold(panel.load)
    user.click(panel.load.sampleButton)
    return panel


@pytest.fixture
def solved(loaded, quick_estimates):
    user.click(loaded.estimateButton)
    return loaded


@pytest.fixture
def live(loaded):
    user.unfold(loaded.live)
    user.click(loaded.live.liveBox)
    return loaded


@pytest.fixture
def endless_estimate(monkeypatch):
    def estimate(self, radiograph, progress):
        for _ in range(1000):
            progress(0.5, "Searching")
            time.sleep(0.01)
        pytest.fail("the run was never cancelled")

    monkeypatch.setattr(Estimator, "estimate", estimate)


def on_screen(host, name):
    """A view's RGB pixels, as the user sees them."""
    picture = host.app.primaryScreen().grabWindow(host.layout_area.views[name].winId()).toImage()
    return (
        np.array(picture.constBits()).reshape(picture.height(), picture.width(), 4)[..., 2::-1].astype(float)
    )


def likeness(shown, pixels):
    """The correlation of a view with an image that should just fit in it."""
    scale = min(np.divide(shown.shape[:2], pixels.shape))
    rows, columns = (np.array(pixels.shape) * scale).astype(int).tolist()
    top, left = (shown.shape[0] - rows) // 2, (shown.shape[1] - columns) // 2
    expected = np.array(Image.fromarray(windowed(pixels)).resize((columns, rows)))
    return np.corrcoef(shown[top : top + rows, left : left + columns, 2].ravel(), expected.ravel())[0, 1]


def place_in_view(view, point):
    view.renderer.SetWorldPoint(*point, 1)
    view.renderer.WorldToDisplay()
    x, y, _ = view.renderer.GetDisplayPoint()
    return round(x), round(view.height() - y)


def test_the_first_screen_is_two_selectors_and_one_button(host, panel):
    user.wait()
    headers = [unwrapped(section.box).header for section in panel.sections]
    controls = [
        type(widget).__name__
        for kind in (QtWidgets.QComboBox, QtWidgets.QAbstractButton, QtWidgets.QAbstractSpinBox)
        for widget in host.panel_area.widget().findChildren(kind)
        if widget.isVisible() and widget not in headers
    ]
    assert controls == ["qMRMLNodeComboBox", "qMRMLNodeComboBox", "QPushButton"]
    assert not panel.estimateButton.enabled
    assert "Load data" in panel.statusLabel.text


def test_estimate_shows_the_verdict_the_angles_and_the_images(host, loaded, pair):
    ticks, timer = [], QtCore.QTimer(interval=20)
    timer.timeout.connect(
        lambda: ticks.append(loaded.runner.progressRow.visible and not loaded.inputs.enabled)
    )
    timer.start()
    user.click(loaded.estimateButton)
    timer.stop()
    assert sum(ticks) > 5, "the application should stay alive, and show the progress"
    assert not loaded.runner.progressRow.visible
    assert "Reliable" in loaded.statusLabel.text
    angles = re.search(r"LAO (.*), cranial (.*), roll (.*) degrees", loaded.result.anglesLabel.text).groups()
    assert [float(angle) for angle in angles] == pytest.approx(pair[2].c_arm_angles, abs=0.3)
    assert likeness(on_screen(host, "DRR"), nodes.pixels(loaded.logic.outputs["drr"])) > 0.99

    # From the source, the 3D view shows the X-ray itself, standing on its detector.
    user.choose(loaded.result.overlayBox, "None")
    user.click(loaded.result.bonesBox)
    user.click(loaded.result.sourceButton)
    assert likeness(on_screen(host, "XRay"), pair[1].pixels) > 0.98
    assert likeness(on_screen(host, "1"), pair[1].pixels) > 0.9


def test_a_mirrored_xray_is_shown_as_it_is_stored(host, loaded, pair):
    flipped = pair[1].pixels[:, ::-1].copy()
    slicer.util.addVolumeFromArray(flipped[None], np.diag([0.84, 0.84, 1, 1]), "film")
    user.choose(loaded.xraySelector, "film")
    user.click(loaded.estimateButton)
    user.choose(loaded.result.overlayBox, "None")
    assert "mirrored" in loaded.result.anglesLabel.text
    assert likeness(on_screen(host, "XRay"), flipped) > 0.98


def test_each_overlay_shows_what_it_says(host, solved):
    shown = {}
    for name in ("Edges", "Blend", "Checkerboard", "None"):
        user.choose(solved.result.overlayBox, name)
        shown[name] = on_screen(host, "XRay")
    changed = {name: (np.abs(each - shown["None"]).max(axis=2) > 2).mean() for name, each in shown.items()}
    assert 0.01 < (shown["Edges"][..., 0] > shown["Edges"][..., 2] + 60).mean() < 0.15
    assert changed["Edges"] < 0.15
    assert 0.35 < changed["Checkerboard"] < 0.55
    assert changed["Blend"] > 0.7


def test_a_click_on_an_alternative_shows_that_pose(solved):
    pose = solved.logic.pose
    user.click_row(solved.result.table.widget, 1)
    assert solved.logic.outputs["sourceCamera"].GetPosition() == pytest.approx(pose.candidates[1].source)
    assert "not the answer" in solved.statusLabel.text
    user.click_row(solved.result.table.widget, 0)
    assert "Reliable" in solved.statusLabel.text


def test_nudging_by_button_and_by_handle_and_then_refining(host, solved, pair):
    pose, view, centre = solved.logic.pose, host.layout_area.views["1"], pair[0].centre
    user.unfold(solved.refine)
    before = pose.camera.project(centre)
    user.click(solved.refine.nudgeButtons["Right"])
    assert pose.camera.project(centre) - before == pytest.approx((3.1, 0), abs=0.2)
    assert "no verdict" in solved.statusLabel.text

    user.click(solved.refine.handlesBox)
    x, y = place_in_view(view, centre)
    user.drag(view, (x, y), (x, y - 6))
    assert pose.camera.project(centre)[1] - before[1] > 5
    user.click(solved.refine.refineButton)
    assert projected_error(pose.camera, pair[2], pair[0].corners) < 1
    assert "Reliable" in solved.statusLabel.text


def test_the_drr_is_coarse_during_a_drag_of_the_view_and_full_on_release(host, live):
    drr, held = live.logic.outputs["liveDrr"], []
    before = nodes.pixels(drr)
    user.drag(
        host.layout_area.views["1"], (60, 200), (260, 200), while_held=lambda: held.append(nodes.pixels(drr))
    )
    assert (held[0].shape, nodes.pixels(drr).shape) == ((256, 256), (512, 512))
    camera = live.logic.live.cArm.camera
    assert camera.source == pytest.approx(viewCamera().GetPosition())
    assert 20 < abs(live.live.sliders["primary"].value) < 160
    assert (
        likeness(on_screen(host, "DRR"), nodes.pixels(drr)) > 0.99 > likeness(on_screen(host, "DRR"), before)
    )


def test_a_burst_of_camera_events_draws_one_picture(host, live):
    drr, stamps = live.logic.outputs["liveDrr"], set()
    tag = drr.AddObserver(drr.ImageDataModifiedEvent, lambda *_: stamps.add(nodes.pixels(drr).tobytes()))
    for _ in range(30):
        viewCamera().GetCamera().Azimuth(1)
    host.app.processEvents()
    drr.RemoveObserver(tag)
    assert len(stamps) == 1


def test_the_drr_follows_the_c_arms_handles_views_and_sliders(host, live, pair):
    arm, view = live.logic.live.cArm, host.layout_area.views["1"]
    user.choose(live.live.followsBox, "The C-arm's handles")
    before, (x, y) = nodes.pixels(live.logic.outputs["liveDrr"]), place_in_view(view, pair[0].centre)
    user.drag(view, (x, y), (x, y - 30))
    assert arm.rasFromArm[2, 3] - pair[0].centre[2] > 20
    assert np.abs(nodes.pixels(live.logic.outputs["liveDrr"]) - before).mean() > 0.1

    user.click(live.live.viewButtons["left-lateral"])
    user.type_into(live.live.sliders["secondary"], "25")
    user.type_into(live.live.sliders["sdd"], "1200")
    assert (*arm.camera.c_arm_angles, arm.camera.sdd) == pytest.approx((90, 25, 0, 1200))
    assert live.live.sliders["primary"].value == 90


def test_a_drr_can_be_kept_and_saved(live, tmp_path):
    user.choose(live.live.methodBox, "Fourier (parallel beam)")
    shown = nodes.pixels(live.logic.outputs["liveDrr"])
    widgets.QFileDialog.answers.append(tmp_path / "view.mha")
    user.click(live.live.saveButton)
    user.click(live.live.keepButton)
    assert np.array_equal(read_radiograph(tmp_path / "view.mha").pixels, shown)
    assert np.array_equal(nodes.pixels(slicer.util.getNode("Kept DRR*")), shown)


def test_assumed_geometry_is_marked_and_can_be_corrected(panel, pair, tmp_path):
    Image.fromarray(windowed(pair[1].pixels)).save(tmp_path / "film.png")
    widgets.QFileDialog.answers += [SAMPLE_CT_PATH, tmp_path / "film.png"]
    user.unfold(panel.load)
    user.click(panel.load.ctFileButton)
    user.click(panel.load.xrayButton)
    user.unfold(panel.geometry)
    assert panel.estimateButton.enabled
    assert "Assumed: the pixel spacing and the distance" in panel.statusLabel.text
    assert "assumed" in panel.geometry.origins["sdd"].text

    user.type_into(panel.geometry.boxes["pixel_spacing"][0], "0.7")
    user.type_into(panel.geometry.boxes["sdd"][0], "1150")
    user.choose(panel.geometry.mirroredBox, "No")
    radiograph = panel.logic.radiographs.radiograph(panel.logic.parameters.radiograph)
    assert (radiograph.pixel_spacing, radiograph.sdd, radiograph.mirrored) == ((0.7, 0.7), 1150, False)
    assert "given" in panel.geometry.origins["sdd"].text
    assert "Assumed" not in panel.statusLabel.text
    user.click(panel.geometry.resetButton)
    assert "assumed" in panel.geometry.origins["sdd"].text

    user.click(panel.geometry.localizerBox)
    assert panel.logic.radiographs.radiograph(panel.logic.parameters.radiograph).is_localizer
    assert panel.geometry.boxes["sdd"][0].value == 570
    user.click(panel.geometry.resetButton)
    assert not panel.geometry.localizerBox.checked


def test_a_verdict_is_not_shown_for_other_inputs(solved):
    user.unfold(solved.geometry)
    user.type_into(solved.geometry.boxes["sdd"][0], "900")
    assert "has changed" in solved.statusLabel.text
    user.choose(solved.ctSelector, "None")
    assert (solved.result.table.widget.rowCount, solved.refine.box.enabled) == (0, False)


def test_bad_input_gets_one_line_in_which_a_name_stays_text(loaded):
    slicer.util.addVolumeFromArray(np.zeros((1, 30, 30)), name="<img src=x>")
    user.choose(loaded.xraySelector, "<img src=x>")
    user.click(loaded.estimateButton)
    assert loaded.statusLabel.text.count("&lt;img src=x&gt;: the image is blank") == 1


def test_general_registration_opens_with_the_pair_and_the_transform(host, solved):
    user.unfold(solved.handOver)
    user.click(solved.handOver.openButton)
    given, outputs = host.registration.parameters[host.registration.widget.node.GetID()], solved.logic.outputs
    assert host.selected_module == "BRAINSFit"
    assert [given[name] for name in ("fixedVolume", "movingVolume", "initialTransform")] == [
        outputs[role] for role in ("fixed", "moving", "radiographToCt")
    ]
    assert given["linearTransform"] is not given["initialTransform"]


@pytest.mark.parametrize("upset", ["Cancel", "delete the CT", "close the scene", "Reload"])
def test_an_upset_in_mid_run_is_safe(host, loaded, endless_estimate, upset):
    upsets = {
        "Cancel": lambda: user.click(loaded.runner.cancelButton),
        "delete the CT": lambda: slicer.mrmlScene.RemoveNode(loaded.logic.parameters.ct),
        "close the scene": slicer.mrmlScene.Clear,
        "Reload": host.widget.onReload,
    }
    timer = QtCore.QTimer(interval=10)
    timer.timeout.connect(lambda: loaded.logic.isBusy and (timer.stop(), upsets[upset]()))
    timer.start()
    user.click(loaded.estimateButton)
    panel = host.widget.panel
    assert panel.inputs.enabled
    assert panel.logic.pose.result is None
    assert panel.estimateButton.enabled == (upset in ("Cancel", "Reload"))
    assert ("Cancelled" in panel.statusLabel.text) == (upset != "Reload")


def test_deleting_the_selected_node_does_not_select_its_neighbour(live):
    slicer.mrmlScene.RemoveNode(live.logic.parameters.ct)
    user.wait()
    assert (live.logic.parameters.ct, live.ctSelector.currentNodeID, live.live.liveBox.checked) == (
        None,
        "",
        False,
    )


def test_a_reopened_scene_comes_back_in_the_panel_and_the_views(host, solved, tmp_path):
    user.choose(solved.result.overlayBox, "Checkerboard")
    status, shown = solved.statusLabel.text, on_screen(host, "XRay")
    save_scene(tmp_path / "scene.mrb")
    slicer.mrmlScene.Clear()
    user.wait()
    assert (solved.result.table.widget.rowCount, solved.ctSelector.currentNodeID) == (0, "")
    open_scene(tmp_path / "scene.mrb")
    user.wait()
    assert (solved.statusLabel.text, solved.result.overlayBox.currentIndex) == (status, 2)
    assert solved.ctSelector.currentNodeID == slicer.util.getNode("Sample CT").GetID()
    assert np.abs(on_screen(host, "XRay") - shown).mean() < 1


def test_reload_leaves_no_observers(host, live):
    watcher = weakref.ref(live.logic._watcher)
    host.widget.onReload()
    gc.collect()
    assert watcher() is None, "VTK keeps an observer's object alive, so one is still attached"
    before = nodes.pixels(live.logic.outputs["liveDrr"])
    user.wait()
    viewCamera().GetCamera().Azimuth(40)
    user.wait()
    assert not np.allclose(nodes.pixels(live.logic.outputs["liveDrr"]), before, atol=0.1)


def test_closing_the_scene_lets_go_of_its_nodes(solved):
    user.unfold(solved.live)
    user.click(solved.live.liveBox)
    parameters, outputs = solved.logic.parameters, solved.logic.outputs
    # VTK has one wrapper for each object, and that lives while any Python code refers to it.
    wrappers = [
        weakref.ref(node) for node in (parameters.ct, parameters.radiograph, *map(outputs.make, ROLES))
    ]
    assert wrappers[0]() is not None
    slicer.mrmlScene.Clear()
    user.wait()
    gc.collect()
    assert [wrapper().GetName() for wrapper in wrappers if wrapper() is not None] == []


def test_sample_data_loads_the_pair(host, panel):
    source = host.samples["Chest CT and X-ray"]
    source.load(source)
    user.wait()
    assert Path(source.thumbnail).is_file()
    assert (panel.estimateButton.enabled, host.selected_module) == (True, "ViewpointEstimation")


def test_reload_and_test_passes_with_the_panel_open(host, panel):
    host.widget.onReload()
    slicer.selfTests["ViewpointEstimation"]()
    user.wait()
    assert "Reliable" in host.widget.panel.statusLabel.text


def test_the_host_refuses_what_pythonqt_would(host):
    import ctk
    import qt

    button, slider = qt.QPushButton(), ctk.ctkSliderWidget()
    with pytest.raises(TypeError):
        button.text()
    with pytest.raises(AttributeError):
        slider.setRange(0, 1)
    with pytest.raises(AttributeError):
        button.mine = 1
    with pytest.raises(ValueError, match="keyword"):
        button.blockSignals(b=True)
    assert button.connect("pressed(int)", print) is False


def test_the_host_fails_on_an_exception_that_vtk_swallows(host):
    node = slicer.vtkMRMLTextNode()
    node.AddObserver("ModifiedEvent", lambda *_: 1 / 0)
    with pytest.raises(AssertionError, match="swallowed"), no_swallowed_errors():
        node.Modified()

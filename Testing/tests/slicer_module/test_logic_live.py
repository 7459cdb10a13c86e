"""The live DRR, with no panel."""

import sys

import numpy as np
import pytest
import slicer
from scipy import ndimage

from slicer_host import nodes
from ViewpointEstimationLib.logic.Layout import viewCamera
from xraypose import InputError, read_radiograph
from xraypose.geometry.metrics import projected_error

pytestmark = pytest.mark.full


@pytest.fixture
def live(logic):
    """The live DRR of one bead, 30 mm to the patient's right and 20 mm up from the CT's middle."""
    voxels = np.full((51, 51, 51), -1000, np.int16)
    voxels[34:37, 24:27, 39:42] = 3000
    placement = np.diag([2.0, 2, 2, 1])
    placement[:3, 3] = (150, -200, -950)
    logic.parameters.followsViewCamera = False
    logic.startLive(slicer.util.addVolumeFromArray(voxels, placement))
    logic.parameters.detectorSide, logic.parameters.livePixels = 256, 256
    logic.draw()
    return logic


def bead_offset(logic):
    """Millimetres right and down from the middle of the detector."""
    image = nodes.pixels(logic.outputs["liveDrr"])
    return np.array(ndimage.center_of_mass(np.maximum(image - image.max() / 2, 0))[::-1]) - 127.5


@pytest.mark.parametrize("method", ["cone", "fourier"])
@pytest.mark.parametrize(("view", "right"), [("AP", -40), ("PA", 40), ("left-lateral", 0)])
def test_named_views_put_the_bead_where_it_belongs(live, method, view, right):
    live.parameters.method = method
    live.live.cArm.setView(view)
    live.draw()
    depth = 720 if (view, method) == ("left-lateral", "cone") else 750
    assert bead_offset(live) == pytest.approx((right, -20 * 1000 / depth), abs=0.4)


def test_the_drr_follows_the_source_distance_and_the_transform(live):
    live.parameters.sod = 500.0
    matrix = slicer.util.arrayFromTransformMatrix(live.outputs["cArm"])
    matrix[2, 3] += 20
    slicer.util.updateTransformMatrixFromArray(live.outputs["cArm"], matrix)
    live.draw()
    assert bead_offset(live) == pytest.approx((-60, 0), abs=0.4)


def test_the_drr_and_the_view_camera_follow_each_other(live):
    if viewCamera() is None:
        slicer.mrmlScene.AddNewNodeByClass("vtkMRMLCameraNode").SetLayoutName("1")
    live.parameters.followsViewCamera = True
    live.draw()
    assert viewCamera().GetPosition() == pytest.approx((200, 600, -900))
    viewCamera().GetCamera().Azimuth(180)
    live.draw()
    assert bead_offset(live) == pytest.approx((40, -26.7), abs=0.4)
    viewCamera().GetCamera().Dolly(1.5)
    live.draw()
    assert (live.parameters.sod, live.parameters.sdd) == pytest.approx((500, 750))
    live.live.cArm.setAngles(90)
    live.draw()
    assert viewCamera().GetPosition() == pytest.approx((700, -150, -900))


def test_the_angles_are_kept_apart_along_the_bodys_axis(live):
    live.live.cArm.setAngles(30, 90, 10)
    live.live.cArm.setAngle("secondary", 20)
    assert live.live.cArm.camera.c_arm_angles == pytest.approx((30, 20, 10))


def test_a_coarse_picture_gives_way_to_the_full_one_and_nothing_is_drawn_twice(live):
    live.parameters.livePixels = 512
    image, seen = live.outputs["liveDrr"].GetImageData(), []
    for coarse in (True, True, False, False, True):
        before = image.GetMTime()
        live.draw(coarse)
        seen.append(image.GetDimensions()[0] if image.GetMTime() != before else None)
    assert seen == [256, None, 512, None, None]


def test_a_kept_drr_stays_put_and_gives_its_own_pose_back(logic):
    logic.loadSample()
    logic.startLive()
    logic.live.cArm.setAngles(40, 15)
    camera, kept = logic.live.cArm.camera, logic.live.keep()
    logic.live.cArm.setAngles(43, 13)
    logic.draw()
    logic.parameters.radiograph = kept
    result = logic.refine(logic.live.cArm.camera)
    assert projected_error(result.camera, camera, logic.pose.ct.corners) < 1
    assert not logic.parameters.live


def test_a_saved_drr_holds_the_line_integrals(live, tmp_path):
    live.live.save(tmp_path / "view.nrrd")
    assert np.array_equal(
        read_radiograph(tmp_path / "view.nrrd").pixels, nodes.pixels(live.outputs["liveDrr"])
    )
    with pytest.raises(InputError, match="must end in"):
        live.live.save(tmp_path / "view.doc")


@pytest.mark.parametrize("role", ["ct", "cArm"])
def test_deleting_the_ct_or_the_c_arm_stops_the_live_drr(live, role):
    slicer.mrmlScene.RemoveNode(live.parameters.ct if role == "ct" else live.outputs["cArm"])
    live.draw()
    assert not live.parameters.live


def test_asking_for_a_gpu_in_a_stock_slicer_gives_the_drr_and_a_notice(live, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    live.parameters.useGpu = True
    live.draw()
    assert bead_offset(live) == pytest.approx((-40, -26.7), abs=0.4)
    assert live.live.notice == "PyTorch is not installed, so the CPU is used."

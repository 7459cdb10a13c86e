"""A scene that version 0.1.0 saved must go on working.

It holds a phantom with two labels, tracked through three frames. In frame n, the first label was given the
pose LAO 10 n, and the second 5 degrees more.
"""

from pathlib import Path

import numpy as np
import pytest
import slicer

from slicer_host import nodes
from slicer_host.scene import open_scene
from ViewpointEstimationLib.logic.Logic import Logic
from ViewpointEstimationLib.logic.RadiographSource import browserOf

pytestmark = pytest.mark.full

matrix_of = slicer.util.arrayFromTransformMatrix


def test_a_tracked_scene_opens_whole_and_plays(logics):
    open_scene(Path(__file__).parents[1] / "data" / "scene_0.1.0.mrb")
    logic, loaded = Logic(), nodes.node_ids()
    saved_drr = nodes.pixels(logic.outputs["drr"])
    logic.draw()
    parameters, result = logic.parameters, logic.pose.result
    assert (parameters.ct.GetName(), parameters.region.GetName()) == ("CT", "labels")
    assert (parameters.overlay, parameters.livePixels) == ("checkerboard", 32)
    assert logic.radiographs.radiograph(parameters.radiograph).sdd == 1050
    assert (result.verdict, result.confidence, logic.doubt) == ("reliable", 0.99, "")
    assert (result.uncertainty.degrees, list(result.assumed)) == ((0.1, 0.2, 0.3), ["principal_point"])
    assert result.camera.c_arm_angles.primary == pytest.approx(10)
    assert result.alternatives[0].camera.c_arm_angles.primary == pytest.approx(100)
    assert np.corrcoef(saved_drr.ravel(), nodes.pixels(logic.outputs["drr"]).ravel())[0, 1] > 0.98
    assert slicer.util.arrayFromTableColumn(logic.outputs["joints"], "Degrees") == pytest.approx([5, 5, 5])

    browserOf(parameters.radiograph).SetSelectedItemNumber(2)
    logic.draw()
    logic.solution.show("Label 2")
    logic.draw()
    assert (logic.pose.camera.c_arm_angles.primary, logic.doubt) == (pytest.approx(25, abs=0.01), "")
    played = logic.outputs.family("tracked")["Label 2"]
    assert np.allclose(matrix_of(played), matrix_of(logic.outputs["ctToRadiograph"]), atol=0.01)
    assert nodes.node_ids() == loaded
    logic.close()

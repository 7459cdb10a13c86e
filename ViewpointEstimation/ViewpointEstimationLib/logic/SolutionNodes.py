"""The nodes for several bones and for several views."""

from collections.abc import Mapping, Sequence

import numpy as np

from ViewpointEstimationLib.logic.Images import flatFromRas
from ViewpointEstimationLib.logic.Models import drawBeam
from ViewpointEstimationLib.logic.Outputs import Outputs
from ViewpointEstimationLib.logic.Parameters import Node
from ViewpointEstimationLib.logic.Tables import fillTable
from ViewpointEstimationLib.logic.Transforms import setMatrix
from xraypose.estimate.bones import joints
from xraypose.io.result import Result


def drawBoneTransforms(outputs: Outputs, results: Mapping[str, Result]) -> None:
    """Under "Radiograph to CT", so that in the world the shown bone stays put and the others move."""
    for bone, node in outputs.makeFamily("boneToRadiograph", results).items():
        setMatrix(node, flatFromRas(results[bone].camera))
        node.SetAndObserveTransformNodeID(outputs["radiographToCt"].GetID())


def drawViews(outputs: Outputs, views: Sequence[tuple[Node, Result]]) -> None:
    names = [f"View {number} ({node.GetName()})" for number, (node, _) in enumerate(views, 1)]
    transforms, beams = outputs.makeFamily("viewToCt", names), outputs.makeFamily("viewBeam", names)
    for name, (_, result) in zip(names, views, strict=True):
        setMatrix(transforms[name], np.linalg.inv(flatFromRas(result.camera)))
        drawBeam(beams[name], result.camera, transforms[name], flatFromRas(result.camera))


def drawJoints(outputs: Outputs, frames: Sequence[Mapping[str, Result]], isRun: bool) -> None:
    rows = [
        ({"Frame": frame} if isRun else {})
        | {"Fixed": joint.fixed, "Moving": joint.moving, "Degrees": joint.degrees}
        | {f"About {axis}": degrees for axis, degrees in zip("RAS", joint.about_ras, strict=True)}
        | {"Verdict": joint.verdict}
        for frame, results in enumerate(frames)
        for joint in joints(results)
    ]
    if rows:
        fillTable(outputs.make("joints"), rows)
    else:
        outputs.remove("joints")

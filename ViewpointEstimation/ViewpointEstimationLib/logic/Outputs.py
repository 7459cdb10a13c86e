"""The nodes that the module makes. They are the only ones it changes, and each is made once and reused."""

import slicer

from ViewpointEstimationLib.logic.Parameters import Node, Parameters

_TRANSFORM, _VOLUME, _MODEL = "vtkMRMLLinearTransformNode", "vtkMRMLScalarVolumeNode", "vtkMRMLModelNode"

CLASS_AND_NAME = {
    "radiographToCt": (_TRANSFORM, "Radiograph to CT"),
    "ctToRadiograph": (_TRANSFORM, "CT to radiograph"),
    "sourceCamera": ("vtkMRMLCameraNode", "X-ray source"),
    "xray": (_VOLUME, "X-ray on its detector"),
    "drr": (_VOLUME, "DRR at the pose"),
    "overlay": (_VOLUME, "DRR overlay"),
    "beam": (_MODEL, "X-ray beam"),
    "bones": (_MODEL, "CT bones"),
    "cArm": (_TRANSFORM, "C-arm"),
    "liveDrr": (_VOLUME, "Live DRR"),
    "liveBeam": (_MODEL, "C-arm beam"),
    "fixed": (_VOLUME, "Registration fixed (DRR)"),
    "moving": (_VOLUME, "Registration moving (X-ray)"),
    "registered": (_TRANSFORM, "Registration result"),
}


class Outputs:
    """Finds each output by its role in `CLASS_AND_NAME`, whatever the user has since called it."""

    def __init__(self, parameters: Parameters) -> None:
        self._parameters = parameters

    def __getitem__(self, role: str) -> Node:
        """The node, or None if it has not been made or has been deleted."""
        if role not in CLASS_AND_NAME:
            raise KeyError(f"there is no output called {role!r}; choose from {', '.join(CLASS_AND_NAME)}")
        return self._parameters.node.GetNodeReference(f"output.{role}")

    def __contains__(self, node: Node) -> bool:
        return any(self[role] is node for role in CLASS_AND_NAME)

    def make(self, role: str) -> Node:
        """The node, which is added to the scene if need be."""
        node = self[role]
        if node is None:
            node = addNode(*CLASS_AND_NAME[role])
            self._parameters.node.SetNodeReferenceID(f"output.{role}", node.GetID())
        return node

    def setVisible(self, role: str, visible: bool) -> None:
        if (node := self[role]) and node.GetDisplayNode():
            node.GetDisplayNode().SetVisibility(visible)


def addNode(className: str, name: str) -> Node:
    return slicer.mrmlScene.AddNewNodeByClass(className, slicer.mrmlScene.GenerateUniqueName(name))

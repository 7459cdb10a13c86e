"""The nodes that the module makes. They are the only ones it changes, and each is made once and reused."""

from collections.abc import Iterable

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
    "sphere": (_MODEL, "Viewpoint probabilities"),
    "joints": ("vtkMRMLTableNode", "Joint angles"),
    "frames": ("vtkMRMLTableNode", "Tracked frames"),
    "xrayPoints": ("vtkMRMLMarkupsFiducialNode", "Points on the X-ray"),
    "ctPoints": ("vtkMRMLMarkupsFiducialNode", "Points on the CT"),
}

FAMILIES = {
    "boneToRadiograph": (_TRANSFORM, "{} to radiograph"),
    "viewToCt": (_TRANSFORM, "{} to CT"),
    "viewBeam": (_MODEL, "{} beam"),
    "tracked": (_TRANSFORM, "Tracked {} to radiograph"),
    "trackedSequence": ("vtkMRMLSequenceNode", "Tracked {} to radiograph, every frame"),
    "trackedInRig": (_TRANSFORM, "Tracked {} to calibration"),
    "trackedInRigSequence": ("vtkMRMLSequenceNode", "Tracked {} to calibration, every frame"),
}
"""Outputs of which there is one for each bone or view."""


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
        members = (member for role in FAMILIES for member in self.family(role).values())
        return any(self[role] is node for role in CLASS_AND_NAME) or node in members

    def make(self, role: str) -> Node:
        """The node, which is added to the scene if need be."""
        node = self[role]
        if node is None:
            node = addNode(*CLASS_AND_NAME[role])
            self._parameters.node.SetNodeReferenceID(f"output.{role}", node.GetID())
        return node

    def remove(self, role: str) -> None:
        if node := self[role]:
            slicer.mrmlScene.RemoveNode(node)

    def family(self, role: str) -> dict[str, Node]:
        """The nodes of one of `FAMILIES`, by the name of their bone or view."""
        names = self._parameters.read(f"output.{role}", [])
        nodes = (self._parameters.node.GetNodeReference(f"output.{role}{n}") for n in range(len(names)))
        return {name: node for name, node in zip(names, nodes, strict=True) if node is not None}

    def makeFamily(self, role: str, names: Iterable[str]) -> dict[str, Node]:
        """A node for each name. Those of other names go, because they would pass for part of this result."""
        old, (className, title) = self.family(role), FAMILIES[role]
        nodes = {name: old.pop(name, None) or addNode(className, title.format(name)) for name in names}
        for node in old.values():
            slicer.mrmlScene.RemoveNode(node)
        self._parameters.write(f"output.{role}", list(nodes))
        for number, node in enumerate(nodes.values()):
            self._parameters.node.SetNodeReferenceID(f"output.{role}{number}", node.GetID())
        return nodes

    def nodes(self, role: str) -> list[Node]:
        """Those that exist, of a family or of a single output."""
        return list(self.family(role).values()) if role in FAMILIES else list(filter(None, [self[role]]))

    def setVisible(self, role: str, visible: bool) -> None:
        for node in self.nodes(role):
            if node.GetDisplayNode():
                node.GetDisplayNode().SetVisibility(visible)


def usersVolumes(outputs: Outputs) -> list[Node]:
    """The scene's images, less label maps and the module's own."""
    return [
        node
        for node in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
        if node.GetImageData() and not (node.IsA("vtkMRMLLabelMapVolumeNode") or node in outputs)
    ]


def addNode(className: str, name: str) -> Node:
    return slicer.mrmlScene.AddNewNodeByClass(className, slicer.mrmlScene.GenerateUniqueName(name))

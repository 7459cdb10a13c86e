"""The module's state. It lives in one MRML node, so it is saved, reopened and closed with the scene."""

import json
from typing import Any, Generic, TypeVar

import slicer

MODULE_NAME = "ViewpointEstimation"

Node = Any
"""An MRML node. VTK's wrappers carry no types."""

Value = TypeVar("Value")


class Setting(Generic[Value]):
    """An attribute that is kept in the parameter node as JSON."""

    def __init__(self, default: Value) -> None:
        self._default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, parameters: "Parameters", owner: type) -> Value:
        return parameters.read(self._name, self._default)

    def __set__(self, parameters: "Parameters", value: Value) -> None:
        parameters.write(self._name, value)


class Reference:
    """An attribute that is kept as a node reference. It becomes None when its node is deleted."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._role = name

    def __get__(self, parameters: "Parameters", owner: type) -> Node:
        return parameters.node.GetNodeReference(self._role)

    def __set__(self, parameters: "Parameters", node: Node) -> None:
        parameters.node.SetNodeReferenceID(self._role, node.GetID() if node else None)


class Parameters:
    """All instances share the scene's one parameter node, so a script and the panel see the same state."""

    ct = Reference()
    radiograph = Reference()
    region = Reference()
    showBones = Setting(True)
    showsPoints = Setting(False)
    markedRadiograph = Reference()

    model = Setting("")
    showSphere = Setting(True)
    classification = Setting[dict[str, Any] | None](None)
    classifiedRadiograph = Reference()
    classifiedInputs = Setting[list | None](None)

    live = Setting(False)
    liveCt = Reference()
    followsViewCamera = Setting(True)
    method = Setting("cone")
    useGpu = Setting(False)
    sod = Setting(750.0)
    sdd = Setting(1000.0)
    detectorSide = Setting(430.0)
    livePixels = Setting(512)

    result = Setting[dict[str, Any] | None](None)
    resultCt = Reference()
    resultCtCorners = Setting[list[list[float]] | None](None)
    resultRadiograph = Reference()
    resultFingerprint = Setting(0)
    resultBasis = Setting[dict[str, list[float]]]({})
    resultRegion = Reference()
    resultImageCount = Setting(0)
    resultIsRun = Setting(False)
    resultRunViewCount = Setting(1)
    shownImage = Setting(0)
    shownBone = Setting("")
    candidate = Setting(0)
    overlay = Setting("edges")
    overlayPercent = Setting(70.0)
    showPoseHandles = Setting(False)
    nudgeStep = Setting(2.0)

    exportFormat = Setting("itk")
    handOverFineStructure = Setting(True)
    registration = Reference()

    @property
    def node(self) -> Node:
        """The node that `ScriptedLoadableModuleLogic.getParameterNode` also finds."""
        node = slicer.mrmlScene.GetSingletonNode(MODULE_NAME, "vtkMRMLScriptedModuleNode")
        if node is None:
            node = slicer.vtkMRMLScriptedModuleNode()
            node.SetSingletonTag(MODULE_NAME)
            node.SetName(MODULE_NAME)
            node.SetAttribute("ModuleName", MODULE_NAME)
            node = slicer.mrmlScene.AddNode(node)
        return node

    def read(self, name: str, default: Any) -> Any:
        text = self.node.GetParameter(name)
        return json.loads(text) if text else default

    def write(self, name: str, value: Any) -> None:
        self.node.SetParameter(name, json.dumps(value))

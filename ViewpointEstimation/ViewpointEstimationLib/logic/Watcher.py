"""Observing the nodes that the pictures depend on."""

from collections.abc import Callable

import slicer
import vtk

from ViewpointEstimationLib.logic.Layout import viewCamera
from ViewpointEstimationLib.logic.Outputs import Outputs
from ViewpointEstimationLib.logic.Parameters import Node, Parameters

_SCENE = slicer.vtkMRMLScene
_SCENE_EVENTS = (_SCENE.NodeAddedEvent, _SCENE.NodeRemovedEvent, _SCENE.EndBatchProcessEvent)
_MODIFIED = vtk.vtkCommand.ModifiedEvent
_MOVED = slicer.vtkMRMLTransformableNode.TransformModifiedEvent
_VOLUME_EVENTS = (_MODIFIED, _MOVED, slicer.vtkMRMLVolumeNode.ImageDataModifiedEvent)
_POINT_EVENTS = (
    slicer.vtkMRMLMarkupsNode.PointPositionDefinedEvent,
    slicer.vtkMRMLMarkupsNode.PointRemovedEvent,
)


def sceneIsSettled() -> bool:
    """False while a scene is being closed or loaded, when its nodes and references are incomplete."""
    return not slicer.mrmlScene.IsBatchProcessing()


class Watcher:
    """Until `stop`, calls `onChange` whenever something may have changed, and `onMove` if a transform has."""

    def __init__(
        self,
        parameters: Parameters,
        outputs: Outputs,
        onChange: Callable[[], None],
        onMove: Callable[[], None],
    ) -> None:
        self._parameters, self._outputs, self._onChange, self._onMove = parameters, outputs, onChange, onMove
        self._tags: dict[tuple[Node, int], int] = {}
        self._observe(self._wanted())

    def stop(self) -> None:
        self._observe(set())

    def _onEvent(self, caller: Node, event: str) -> None:
        if not sceneIsSettled():
            return
        if caller.IsA("vtkMRMLTransformNode"):
            self._onMove()
        elif caller is slicer.mrmlScene or caller.IsA("vtkMRMLScriptedModuleNode"):
            self._observe(self._wanted())
        self._onChange()

    def _wanted(self) -> set[tuple[Node, int]]:
        parameters, outputs = self._parameters, self._outputs
        follows = parameters.live and parameters.followsViewCamera
        count = 0 if parameters.resultIsRun else parameters.resultImageCount
        views = (parameters.node.GetNodeReference(f"resultView{view}") for view in range(count))
        events = [
            (slicer.mrmlScene, _SCENE_EVENTS),
            (parameters.node, [_MODIFIED]),
            (viewCamera() if follows else None, [_MODIFIED]),
            *((node, _VOLUME_EVENTS) for node in (parameters.ct, parameters.radiograph, *views)),
            (parameters.resultRegion, [_MODIFIED, _MOVED]),
            *((outputs[role], [_MOVED]) for role in ("cArm", "radiographToCt", "ctToRadiograph")),
            *((outputs[role], _POINT_EVENTS) for role in ("xrayPoints", "ctPoints")),
        ]
        return {(node, event) for node, ids in events if node is not None for event in ids}

    def _observe(self, wanted: set[tuple[Node, int]]) -> None:
        for node, event in self._tags.keys() - wanted:
            node.RemoveObserver(self._tags.pop((node, event)))
        for node, event in wanted - self._tags.keys():
            self._tags[node, event] = node.AddObserver(event, self._onEvent)

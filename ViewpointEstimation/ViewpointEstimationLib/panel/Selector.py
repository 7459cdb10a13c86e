"""A node selector that stands for one of the logic's parameters."""

from collections.abc import Sequence

import slicer

from ViewpointEstimationLib.logic.Logic import Logic
from ViewpointEstimationLib.logic.Parameters import Node
from ViewpointEstimationLib.logic.Watcher import sceneIsSettled
from ViewpointEstimationLib.panel import Controls
from ViewpointEstimationLib.panel.Runner import Runner


class Selector:
    """With no `classes` it offers images: volumes that are not label maps."""

    def __init__(
        self, logic: Logic, runner: Runner, parameter: str, toolTip: str, classes: Sequence[str] = ()
    ) -> None:
        self._logic, self._runner, self._parameter = logic, runner, parameter
        self._isShifting = self._isClosed = False
        self.widget = widget = slicer.qMRMLNodeComboBox()
        widget.nodeTypes = list(classes) or ["vtkMRMLScalarVolumeNode"]
        widget.hideChildNodeTypes = [] if classes else ["vtkMRMLLabelMapVolumeNode"]
        widget.noneEnabled = True
        widget.addEnabled = widget.removeEnabled = widget.selectNodeUponCreation = False
        widget.toolTip = toolTip
        widget.setMRMLScene(slicer.mrmlScene)
        Controls.connect(widget, "currentNodeChanged(vtkMRMLNode*)", self._onChosen)
        Controls.connect(widget, "nodeAboutToBeRemoved(vtkMRMLNode*)", self._onShifting)

    def refresh(self) -> None:
        node = getattr(self._logic.parameters, self._parameter)
        Controls.setQuietly(self.widget, "currentNodeID", node.GetID() if node else "")
        self._isShifting = False

    def close(self) -> None:
        self._isClosed = True
        self.widget.setMRMLScene(None)

    def _onShifting(self) -> None:
        """A selector whose node goes moves on to the next, perhaps another patient's. Ignore that."""
        self._isShifting = True

    def _onChosen(self, node: Node) -> None:
        if not (self._isClosed or self._isShifting or self._logic.isBusy) and sceneIsSettled():
            with self._runner.action():
                setattr(self._logic.parameters, self._parameter, node)

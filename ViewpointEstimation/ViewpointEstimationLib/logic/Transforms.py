"""Transform nodes as matrices, and their handles in the 3D view."""

import numpy as np
import slicer

from ViewpointEstimationLib.logic.Parameters import Node
from xraypose.errors import InputError

# The Transforms module rounds a matrix to the decimals that it shows.
_RIGID_WITHIN = 0.02


def rigidMatrix(node: Node) -> np.ndarray:
    """The node's 4x4 matrix to its parent, made exactly rigid."""
    if node.IsLinear():
        matrix = slicer.util.arrayFromTransformMatrix(node)
        turn = matrix[:3, :3]
        if np.abs(turn @ turn.T - np.eye(3)).max() < _RIGID_WITHIN and np.linalg.det(turn) > 0:
            left, _, right = np.linalg.svd(turn)
            matrix[:3, :3] = left @ right
            return matrix
    raise InputError(f"{node.GetName()}: this transform must be rigid, but it scales, mirrors or bends")


def setMatrix(node: Node, parentFromChild: np.ndarray) -> None:
    """Set the matrix unless the node already has it, which would wake its observers for nothing."""
    if not (node.IsLinear() and np.allclose(slicer.util.arrayFromTransformMatrix(node), parentFromChild, 0)):
        node.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(parentFromChild))


def rigid(turn: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """The 4x4 matrix that turns by a 3x3 one and then shifts."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = turn, shift
    return matrix


def showHandles(node: Node, visible: bool) -> None:
    """Handles that turn and shift, in 3D only."""
    if node is None or not (visible or node.GetDisplayNode()):
        return
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    display.SetEditorScalingEnabled(False)
    display.SetEditorSliceIntersectionVisibility(False)
    display.SetEditorVisibility(visible)

"""The module's layouts: the 3D view above the X-ray and the DRR, and the X-ray above the CT's slices."""

import slicer

from ViewpointEstimationLib.logic.Parameters import Node

LAYOUT_ID, POINTS_LAYOUT_ID = 7301, 7302
THREE_D_VIEW, XRAY_VIEW, DRR_VIEW = "1", "XRay", "DRR"
CT_VIEWS = {"Red": ("Axial", "#F34A33"), "Green": ("Coronal", "#6EB04B"), "Yellow": ("Sagittal", "#EDD54C")}

_SLICE_VIEW = """<item><view class="vtkMRMLSliceNode" singletontag="{}">
  <property name="orientation" action="default">{}</property>
  <property name="viewlabel" action="default">{}</property>
  <property name="viewcolor" action="default">{}</property>
</view></item>"""

_THREE_D = f"""<item><view class="vtkMRMLViewNode" singletontag="{THREE_D_VIEW}">
  <property name="viewlabel" action="default">1</property>
</view></item>"""
_XRAY = _SLICE_VIEW.format(XRAY_VIEW, "Axial", "X-ray", "#8fb8de")
_DRR = _SLICE_VIEW.format(DRR_VIEW, "Axial", "DRR", "#f0b35a")
_CT = "".join(_SLICE_VIEW.format(name, plane, name[0], colour) for name, (plane, colour) in CT_VIEWS.items())

_TWO_ROWS = """<layout type="vertical" split="true">
  <item splitSize="500"><layout type="horizontal">{}</layout></item>
  <item splitSize="500"><layout type="horizontal">{}</layout></item>
</layout>"""
_DESCRIPTIONS = {
    LAYOUT_ID: _TWO_ROWS.format(_THREE_D, _XRAY + _DRR),
    POINTS_LAYOUT_ID: _TWO_ROWS.format(_XRAY + _THREE_D, _CT),
}


def registerLayout() -> Node:
    """A saved scene needs this to have been called. Returns the layout node, or None with no main window."""
    layoutNode = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")
    for number, description in _DESCRIPTIONS.items():
        if layoutNode is not None and not layoutNode.IsLayoutDescription(number):
            layoutNode.AddLayoutDescription(number, description)
    return layoutNode


def showLayout(number: int = LAYOUT_ID) -> None:
    if layoutNode := registerLayout():
        layoutNode.SetViewArrangement(number)


def sliceNodes(layoutName: str) -> tuple[Node, Node]:
    """A slice view's place and its layers. They are None until a layout has made the view."""
    find = slicer.mrmlScene.GetSingletonNode
    return find(layoutName, "vtkMRMLSliceNode"), find(layoutName, "vtkMRMLSliceCompositeNode")


def viewCamera() -> Node:
    """The camera node of the first 3D view, if there is one."""
    cameras = slicer.util.getNodesByClass("vtkMRMLCameraNode")
    return next((camera for camera in cameras if camera.GetLayoutName() == THREE_D_VIEW), None)

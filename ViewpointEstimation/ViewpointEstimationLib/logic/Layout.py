"""The module's layout: the 3D view, above a view for the X-ray and one for the DRR."""

import slicer

from ViewpointEstimationLib.logic.Parameters import Node

LAYOUT_ID = 7301
THREE_D_VIEW, XRAY_VIEW, DRR_VIEW = "1", "XRay", "DRR"

_SLICE_VIEW = """<item><view class="vtkMRMLSliceNode" singletontag="{}">
  <property name="orientation" action="default">Axial</property>
  <property name="viewlabel" action="default">{}</property>
  <property name="viewcolor" action="default">{}</property>
</view></item>"""

_DESCRIPTION = f"""<layout type="vertical" split="true">
  <item splitSize="500"><view class="vtkMRMLViewNode" singletontag="{THREE_D_VIEW}">
    <property name="viewlabel" action="default">1</property>
  </view></item>
  <item splitSize="500"><layout type="horizontal">
    {_SLICE_VIEW.format(XRAY_VIEW, "X-ray", "#8fb8de")}
    {_SLICE_VIEW.format(DRR_VIEW, "DRR", "#f0b35a")}
  </layout></item>
</layout>"""


def registerLayout() -> Node:
    """A saved scene needs this to have been called. Returns the layout node, or None with no main window."""
    layoutNode = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")
    if layoutNode is not None and not layoutNode.IsLayoutDescription(LAYOUT_ID):
        layoutNode.AddLayoutDescription(LAYOUT_ID, _DESCRIPTION)
    return layoutNode


def showLayout() -> None:
    if layoutNode := registerLayout():
        layoutNode.SetViewArrangement(LAYOUT_ID)


def viewCamera() -> Node:
    """The camera node of the first 3D view, if there is one."""
    cameras = slicer.util.getNodesByClass("vtkMRMLCameraNode")
    return next((camera for camera in cameras if camera.GetLayoutName() == THREE_D_VIEW), None)

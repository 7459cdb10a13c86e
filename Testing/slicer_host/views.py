"""Slicer's real 3D and slice views in Qt widgets, arranged as the layout node says."""

from xml.etree import ElementTree

import slicer
import vtk
from PySide6 import QtWidgets
from PySide6.QtCore import Qt
from vtkmodules.qt.QVTKRenderWindowInteractor import QVTKRenderWindowInteractor

from slicer_host.scene import start_scene

_THREE_D_MANAGERS = ("Camera", "View", "Model", "Markups", "LinearTransforms")


class View(QVTKRenderWindowInteractor):
    def __init__(self, logic):
        super().__init__()
        self.logic, self.renderer = logic, vtk.vtkRenderer()
        self.GetRenderWindow().SetMultiSamples(0)
        self.GetRenderWindow().AddRenderer(self.renderer)
        self.SetInteractorStyle(vtk.vtkInteractorStyleUser())
        logic.SetMRMLApplicationLogic(start_scene().application)
        logic.SetMRMLScene(slicer.mrmlScene)

    def _manage(self, factory, names, node):
        factory.SetMRMLApplicationLogic(start_scene().application)
        for name in names:
            if not factory.IsDisplayableManagerRegistered(class_name := f"vtkMRML{name}DisplayableManager"):
                factory.RegisterDisplayableManager(class_name)
        self.managers = slicer.vtkMRMLDisplayableManagerGroup()
        self.managers.Initialize(factory, self.renderer)
        self.managers.SetMRMLDisplayableNode(node)
        self.managers.AddObserver(vtk.vtkCommand.UpdateEvent, lambda *_: self.update())
        self.mouse.SetDisplayableManagers(self.managers)
        self.mouse.SetInteractor(self.GetRenderWindow().GetInteractor())
        self.Initialize()


class ThreeDView(View):
    def __init__(self, layout_name):
        super().__init__(slicer.vtkMRMLViewLogic())
        application = start_scene().application
        application.GetViewLogics().AddItem(self.logic)
        node = slicer.mrmlScene.GetSingletonNode(layout_name, "vtkMRMLViewNode")
        self.logic.SetName(layout_name)
        factory = slicer.vtkMRMLThreeDViewDisplayableManagerFactory.GetInstance()
        self.mouse = slicer.vtkMRMLThreeDViewInteractorStyle()
        self._manage(factory, _THREE_D_MANAGERS, node)


class SliceView(View):
    def __init__(self, layout_name):
        super().__init__(slicer.vtkMRMLSliceLogic())
        start_scene().application.GetSliceLogics().AddItem(self.logic)
        self.logic.SetSliceNode(slicer.mrmlScene.GetSingletonNode(layout_name, "vtkMRMLSliceNode"))
        self._mapper, self._actor = vtk.vtkImageMapper(), vtk.vtkActor2D()
        self._mapper.SetColorWindow(255)
        self._mapper.SetColorLevel(127.5)
        self._actor.SetMapper(self._mapper)
        self.renderer.AddViewProp(self._actor)
        self.logic.AddObserver(vtk.vtkCommand.ModifiedEvent, self._reconnect)
        self._reconnect()
        factory = slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance()
        self.mouse = slicer.vtkMRMLSliceViewInteractorStyle()
        self.mouse.SetSliceLogic(self.logic)
        self._manage(factory, ["Markups"], self.logic.GetSliceNode())

    def _reconnect(self, *_):
        connection = self.logic.GetImageDataConnection()
        self._mapper.SetInputConnection(connection)
        self._actor.SetVisibility(connection is not None)
        self.update()

    def resizeEvent(self, event):
        super().resizeEvent(event)
        self.logic.ResizeSliceNode(self.width(), self.height())


class LayoutArea(QtWidgets.QWidget):
    """Starts with the 3D view alone."""

    def __init__(self):
        super().__init__()
        self.views, self._frames, self._shown = {}, {}, None
        self._logic = slicer.vtkMRMLLayoutLogic()
        self._logic.SetMRMLScene(slicer.mrmlScene)
        self.node = self._logic.GetLayoutNode()
        self.node.SetViewArrangement(slicer.vtkMRMLLayoutNode.SlicerLayoutOneUp3DView)
        self.node.AddObserver(vtk.vtkCommand.ModifiedEvent, self._arrange, -1)
        self._arrange()

    def _arrange(self, *_):
        description = self.node.GetCurrentLayoutDescription()
        if description and description != self._shown and not slicer.mrmlScene.IsBatchProcessing():
            self._shown = description
            for frame in self._frames.values():
                frame.hide()
            self._places = list(self._placed(ElementTree.fromstring(description), (0, 0, 1, 1)))
            self.resizeEvent(None)

    def _placed(self, element, box):
        """Each view's frame, with its left, top, width and height as shares of the area."""
        if element.tag == "view":
            yield self._frame(element), box
            return
        items, along = element.findall("item"), int(element.get("type") == "vertical")
        sizes = [float(item.get("splitSize", 1)) for item in items]
        for index, item in enumerate(items):
            part, scale = list(box), box[2 + along] / sum(sizes)
            part[along], part[2 + along] = box[along] + sum(sizes[:index]) * scale, sizes[index] * scale
            yield from self._placed(item[0], part)

    def _frame(self, element):
        name = element.get("singletontag")
        if name not in self._frames:
            view = self.views[name] = (
                ThreeDView if element.get("class") == "vtkMRMLViewNode" else SliceView
            )(name)
            node = slicer.mrmlScene.GetSingletonNode(name, element.get("class"))
            bar, frame = QtWidgets.QLabel(f" {node.GetLayoutLabel()}"), QtWidgets.QWidget(self)
            bar.setStyleSheet(f"background: rgb{tuple(round(255 * part) for part in node.GetLayoutColor())}")
            layout = QtWidgets.QVBoxLayout(frame)
            layout.setContentsMargins(1, 1, 1, 1)
            layout.setSpacing(0)
            layout.addWidget(bar, 0, Qt.AlignTop)
            layout.addWidget(view, 1)
            self._frames[name] = frame
        return self._frames[name]

    def resizeEvent(self, event):
        scales = (self.width(), self.height()) * 2
        for frame, box in self._places:
            frame.setGeometry(*(round(share * scale) for share, scale in zip(box, scales, strict=True)))
            frame.show()

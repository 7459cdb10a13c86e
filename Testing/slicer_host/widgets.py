"""The CTK and qMRML widgets that the module uses, as far as it uses them."""

from typing import ClassVar

import vtk
from PySide6 import QtWidgets
from PySide6.QtCore import Qt, Signal


class QFileDialog:
    """Gives the next of `answers`, as one string, as PythonQt does. No answer means Cancel."""

    answers: ClassVar[list] = []

    @classmethod
    def getOpenFileName(cls, parent, caption, folder="", filters=""):
        return str(cls.answers.pop(0)) if cls.answers else ""

    getSaveFileName = getExistingDirectory = getOpenFileName


class ctkCollapsibleButton(QtWidgets.QWidget):
    contentsCollapsed = Signal(bool)
    _HEADER = 24

    def __init__(self):
        super().__init__()
        self.header = QtWidgets.QPushButton(self)
        self.header.setStyleSheet("text-align: left; padding-left: 6px")
        self.header.clicked.connect(lambda: setattr(self, "collapsed", not self.collapsed))
        self.setContentsMargins(0, self._HEADER, 0, 0)
        self.text, self._collapsed = "", False

    @property
    def collapsed(self):
        return self._collapsed

    @collapsed.setter
    def collapsed(self, collapsed):
        changed, self._collapsed = collapsed != self._collapsed, collapsed
        self.header.setText(f"{'▸' if collapsed else '▾'}  {self.text}")
        for child in self.findChildren(QtWidgets.QWidget, options=Qt.FindDirectChildrenOnly):
            child.setVisible(child is self.header or not collapsed)
        self.setMinimumHeight(self._HEADER if collapsed else 0)
        self.setMaximumHeight(self._HEADER if collapsed else 100_000)
        if changed:
            self.contentsCollapsed.emit(collapsed)

    def resizeEvent(self, event):
        self.header.setGeometry(0, 0, self.width(), self._HEADER)


def _of_spin_box(name):
    def write(self, value):
        self.spin_box.setProperty(name, value)
        self.slider.blockSignals(True)
        self.slider.setRange(round(self.spin_box.minimum()), round(self.spin_box.maximum()))
        self.slider.setValue(round(self.spin_box.value()))
        self.slider.blockSignals(False)

    return property(lambda self: self.spin_box.property(name), write)


class ctkSliderWidget(QtWidgets.QWidget):
    valueChanged = Signal(float)
    decimals, minimum, maximum = map(_of_spin_box, ("decimals", "minimum", "maximum"))
    value, suffix = map(_of_spin_box, ("value", "suffix"))

    def __init__(self):
        super().__init__()
        self.slider, self.spin_box = QtWidgets.QSlider(Qt.Horizontal), QtWidgets.QDoubleSpinBox()
        self.spin_box.setFixedWidth(84)
        layout = QtWidgets.QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.slider)
        layout.addWidget(self.spin_box)
        self.slider.valueChanged.connect(self.spin_box.setValue)
        self.spin_box.valueChanged.connect(self._on_value)

    def _on_value(self, value):
        self.value = value
        self.valueChanged.emit(value)


class qMRMLNodeComboBox(QtWidgets.QComboBox):
    """As in Slicer, when the current node is removed its neighbour in the list becomes current."""

    currentNodeChanged, nodeAboutToBeRemoved = Signal(object), Signal(object)

    def __init__(self):
        super().__init__()
        self.nodeTypes, self.hideChildNodeTypes = [], []
        self._scene, self._tags = None, []
        self.addItem("None", "")
        self.currentIndexChanged.connect(self._announce)

    @property
    def currentNodeID(self):
        return self.currentData()

    @currentNodeID.setter
    def currentNodeID(self, node_id):
        self.setCurrentIndex(max(0, self.findData(node_id)))

    def setMRMLScene(self, scene):
        for tag in self._tags:
            self._scene.RemoveObserver(tag)
        self._scene, self._tags = scene, []
        if scene is not None:
            self._tags.append(scene.AddObserver(scene.NodeAddedEvent, self._on_added))
            self._tags.append(scene.AddObserver(scene.NodeAboutToBeRemovedEvent, self._on_removing))
            for node in scene.GetNodes():
                self._on_added(scene, "", node)

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _on_added(self, scene, event, node):
        if any(map(node.IsA, self.nodeTypes)) and not any(map(node.IsA, self.hideChildNodeTypes)):
            self.addItem(node.GetName(), node.GetID())

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _on_removing(self, scene, event, node):
        if (index := self.findData(node.GetID())) > 0:
            self.nodeAboutToBeRemoved.emit(node)
            self.removeItem(index)

    def _announce(self):
        self.currentNodeChanged.emit(
            self._scene.GetNodeByID(self.currentNodeID) if self.currentNodeID else None
        )

"""The members of Qt, CTK and Slicer's widgets that the module may use. A test checks them against Slicer's.

To use another, add it here under the class that declares it.
"""

from typing import NamedTuple


class Members(NamedTuple):
    """Each of the strings holds names, apart by spaces."""

    base: str | None = None
    properties: str = ""
    read_only: str = ""
    methods: str = ""
    signals: str = ""
    enums: str = ""


CLASSES = {
    "QObject": Members(methods="blockSignals connect"),
    "QTimer": Members("QObject", "interval", "active", "setSingleShot start stop", "timeout()"),
    "QLayout": Members("QObject", methods="addWidget setContentsMargins"),
    "QFormLayout": Members("QLayout", methods="addRow"),
    "QGridLayout": Members("QLayout"),
    "QHBoxLayout": Members("QLayout"),
    "QVBoxLayout": Members("QLayout", methods="addStretch"),
    "QWidget": Members(
        "QObject", "enabled visible toolTip minimumWidth maximumWidth minimumHeight maximumHeight"
    ),
    "QLabel": Members("QWidget", "text wordWrap"),
    "QAbstractButton": Members("QWidget", "text checked", signals="clicked() toggled(bool)"),
    "QPushButton": Members("QAbstractButton"),
    "QCheckBox": Members("QAbstractButton"),
    "QComboBox": Members(
        "QWidget", "currentIndex", methods="addItem clear", signals="currentIndexChanged(int)"
    ),
    "QLineEdit": Members("QWidget", "text readOnly placeholderText", signals="textChanged(QString)"),
    "QSettings": Members(methods="value setValue"),
    "QDoubleSpinBox": Members(
        "QWidget", "decimals minimum maximum value keyboardTracking", signals="valueChanged(double)"
    ),
    "QProgressBar": Members("QWidget", "value format"),
    "QAbstractItemView": Members(
        "QWidget",
        "editTriggers selectionBehavior selectionMode",
        enums="NoEditTriggers SelectRows SingleSelection",
    ),
    "QHeaderView": Members(
        "QAbstractItemView", methods="setSectionResizeMode", enums="Stretch ResizeToContents"
    ),
    "QTableWidget": Members(
        "QAbstractItemView",
        "rowCount columnCount",
        methods="currentRow horizontalHeader verticalHeader rowHeight selectRow "
        "setHorizontalHeaderLabels setItem",
        signals="cellClicked(int,int) currentCellChanged(int,int,int,int)",
    ),
    "QTableWidgetItem": Members(),
    "QFileDialog": Members("QWidget", methods="getExistingDirectory getOpenFileName getSaveFileName"),
    "ctkCollapsibleButton": Members("QWidget", "text collapsed", signals="contentsCollapsed(bool)"),
    "ctkSliderWidget": Members(
        "QWidget", "decimals minimum maximum value suffix", signals="valueChanged(double)"
    ),
    "ctkDICOMDatabase": Members("QObject", methods="fileForInstance"),
    "qMRMLNodeComboBox": Members(
        "QWidget",
        "nodeTypes hideChildNodeTypes currentNodeID "
        "noneEnabled addEnabled removeEnabled selectNodeUponCreation",
        methods="setMRMLScene",
        signals="currentNodeChanged(vtkMRMLNode*) nodeAboutToBeRemoved(vtkMRMLNode*)",
    ),
    "qSlicerApplication": Members(
        "QObject",
        "defaultScenePath",
        methods="mouseButtons processEvents userSettings",
        signals="startupCompleted()",
    ),
    "qSlicerAbstractModule": Members("QObject", methods="widgetRepresentation"),
    "qSlicerScriptedLoadableModule": Members(
        "qSlicerAbstractModule",
        "title categories dependencies contributors helpText acknowledgementText",
        "path",
    ),
    "qSlicerCLIModuleWidget": Members("QWidget", methods="setCurrentCommandLineModuleNode"),
}

NOT_IN_THE_LISTING = {"qSlicerCLIModuleWidget"}
"""Its one member here is a public slot in Slicer's Base/QTCLI/qSlicerCLIModuleWidget.h."""


def names(class_name, kind):
    """The members of one kind, such as "methods", of a class and of its bases."""
    members = CLASSES[class_name]
    return getattr(members, kind).split() + (names(members.base, kind) if members.base else [])

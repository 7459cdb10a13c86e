"""The few kinds of widget that the panel uses, made the way PythonQt needs: properties are assigned."""

import html
from collections.abc import Callable, Iterable
from typing import Any

import ctk
import qt
import slicer

Widget = Any
"""A Qt object. PythonQt's wrappers carry no types."""

WARNING_COLOUR = "#c77700"
ERROR_COLOUR = "#d63a2f"

# Less than Qt's own, so that a row of buttons does not force the panel wider.
_NARROWEST_BUTTON = 50


def connect(sender: Widget, signal: str, slot: Callable[..., object]) -> None:
    """PythonQt only prints a message when there is no such signal."""
    if not sender.connect(signal, slot):
        raise RuntimeError(f"could not connect to {signal}")


def setQuietly(widget: Widget, name: str, value: object) -> None:
    """Show a value without the signal that the user's own change would send."""
    if getattr(widget, name) != value:
        wasBlocked = widget.blockSignals(True)
        setattr(widget, name, value)
        widget.blockSignals(wasBlocked)


def styled(text: str, colour: str = "", *, bold: bool = False) -> str:
    """For a label. Names of nodes and files stay text, whatever is in them."""
    style = f"color: {colour};" * bool(colour) + "font-weight: bold;" * bold
    return f'<span style="{style}">{html.escape(text)}</span>'


def refusal(cause: object) -> str:
    return styled(f"Cannot go on: {cause}.", ERROR_COLOUR)


def label(text: str = "") -> Widget:
    widget = qt.QLabel()
    widget.wordWrap = True
    widget.text = text
    return widget


def button(text: str, toolTip: str, slot: Callable[[], object]) -> Widget:
    widget = qt.QPushButton()
    widget.text, widget.toolTip = text, toolTip
    widget.minimumWidth = _NARROWEST_BUTTON
    connect(widget, "clicked()", slot)
    return widget


def checkBox(text: str, toolTip: str, slot: Callable[[bool], object]) -> Widget:
    widget = qt.QCheckBox()
    widget.text, widget.toolTip = text, toolTip
    connect(widget, "toggled(bool)", slot)
    return widget


def comboBox(items: Iterable[str], toolTip: str, slot: Callable[[int], object]) -> Widget:
    widget = qt.QComboBox()
    for item in items:
        widget.addItem(item)
    widget.toolTip = toolTip
    connect(widget, "currentIndexChanged(int)", slot)
    return widget


def slider(low: float, high: float, suffix: str, toolTip: str, slot: Callable[[float], object]) -> Widget:
    widget = ctk.ctkSliderWidget()
    widget.decimals, widget.maximum, widget.minimum = 0, high, low
    widget.suffix, widget.toolTip = suffix, toolTip
    connect(widget, "valueChanged(double)", slot)
    return widget


def numberBox(
    low: float, high: float, decimals: int, toolTip: str, slot: Callable[[float], object]
) -> Widget:
    widget = qt.QDoubleSpinBox()
    widget.decimals, widget.maximum, widget.minimum = decimals, high, low
    # Or typing 1100 would pass through 1, 11 and 110.
    widget.keyboardTracking = False
    widget.toolTip = toolTip
    connect(widget, "valueChanged(double)", slot)
    return widget


def volumeSelector(toolTip: str, slot: Callable[[Any], object]) -> Widget:
    widget = slicer.qMRMLNodeComboBox()
    widget.nodeTypes = ["vtkMRMLScalarVolumeNode"]
    widget.hideChildNodeTypes = ["vtkMRMLLabelMapVolumeNode"]
    widget.noneEnabled = True
    widget.addEnabled = widget.removeEnabled = widget.selectNodeUponCreation = False
    widget.toolTip = toolTip
    widget.setMRMLScene(slicer.mrmlScene)
    connect(widget, "currentNodeChanged(vtkMRMLNode*)", slot)
    return widget


def row(*widgets: Widget) -> Widget:
    holder = qt.QWidget()
    layout = qt.QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)
    return holder

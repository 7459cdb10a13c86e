"""The few kinds of widget that the panel uses, made the way PythonQt needs: properties are assigned."""

import html
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import ctk
import qt

Widget = Any
"""A Qt object. PythonQt's wrappers carry no types."""

GOOD_COLOUR = "#2a9648"
WARNING_COLOUR = "#c77700"
ERROR_COLOUR = "#d63a2f"

# Less than Qt's own, so that a row of buttons does not force the panel wider.
_NARROWEST_BUTTON = 50
_MAIN_BUTTON_HEIGHT = 32
_MOST_ROWS_SHOWN = 5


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


def note(text: str) -> Widget:
    return label(styled(text))


def button(text: str, toolTip: str, slot: Callable[[], object]) -> Widget:
    widget = qt.QPushButton()
    widget.text, widget.toolTip = text, toolTip
    widget.minimumWidth = _NARROWEST_BUTTON
    connect(widget, "clicked()", slot)
    return widget


def mainButton(text: str, toolTip: str, slot: Callable[[], object]) -> Widget:
    widget = button(text, toolTip, slot)
    widget.minimumHeight = _MAIN_BUTTON_HEIGHT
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
    low: float, high: float, decimals: int, toolTip: str, slot: Callable[[float], object] | None = None
) -> Widget:
    widget = qt.QDoubleSpinBox()
    widget.decimals, widget.maximum, widget.minimum = decimals, high, low
    # Or typing 1100 would pass through 1, 11 and 110.
    widget.keyboardTracking = False
    widget.toolTip = toolTip
    if slot:
        connect(widget, "valueChanged(double)", slot)
    return widget


def row(*widgets: Widget) -> Widget:
    holder = qt.QWidget()
    layout = qt.QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)
    return holder


class Table:
    """Rows of text that cannot be edited. It is as high as its rows, and hidden while it has none."""

    def __init__(
        self, columns: list[str], toolTip: str, onRow: Callable[[int], object] | None = None
    ) -> None:
        self.widget = table = qt.QTableWidget()
        self._rows: Sequence[Sequence[str]] = []
        table.toolTip, table.columnCount = toolTip, len(columns)
        table.setHorizontalHeaderLabels(columns)
        table.editTriggers = qt.QAbstractItemView.NoEditTriggers
        table.selectionBehavior = qt.QAbstractItemView.SelectRows
        table.selectionMode = qt.QAbstractItemView.SingleSelection
        table.verticalHeader().visible = False
        table.verticalHeader().setSectionResizeMode(qt.QHeaderView.ResizeToContents)
        table.horizontalHeader().setSectionResizeMode(qt.QHeaderView.Stretch)
        if onRow:
            # The second is for the keyboard, and the first also takes a nudged pose back to its row.
            connect(table, "cellClicked(int,int)", onRow)
            connect(table, "currentCellChanged(int,int,int,int)", onRow)

    def show(self, rows: Sequence[Sequence[str]], current: int | None = None) -> None:
        table = self.widget
        wasBlocked = table.blockSignals(True)
        if rows != self._rows:
            self._rows, table.rowCount = rows, len(rows)
            for number, texts in enumerate(rows):
                for column, text in enumerate(texts):
                    table.setItem(number, column, qt.QTableWidgetItem(text))
        if current is not None and table.currentRow() != current:
            table.selectRow(current)
        table.blockSignals(wasBlocked)
        table.visible = bool(rows)
        if rows:
            # One more for the header, and some room for the frame.
            lines = min(len(rows), _MOST_ROWS_SHOWN) + 1
            table.minimumHeight = table.maximumHeight = lines * table.rowHeight(0) + 12

"""Working the host as a user does: with the mouse and the keyboard, through Qt's event queue."""

import time

from PySide6 import QtWidgets
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from slicer_host.pythonqt import unwrapped


def wait(seconds=0.25):
    """By default, long enough for a coarse picture to give way to the full one."""
    for _ in range(round(seconds / 0.025)):
        QtWidgets.QApplication.processEvents()
        time.sleep(0.025)


def _on_screen(widget, point):
    """Events go to the window, so a widget that is hidden, disabled or covered does not get them."""
    widget = unwrapped(widget)
    assert widget.isVisible() and widget.isEnabled(), "a user could not use this widget"
    for area in widget.window().findChildren(QtWidgets.QScrollArea):
        if area.isAncestorOf(widget):
            area.ensureWidgetVisible(widget)
    target = widget if widget.windowHandle() else widget.nativeParentWidget()
    return target.windowHandle(), widget.mapTo(target, QPoint(*point) if point else widget.rect().center())


def click(widget, point=None):
    QtWidgets.QApplication.processEvents()
    if isinstance(unwrapped(widget), QtWidgets.QCheckBox):
        point = (8, unwrapped(widget).height() // 2)
    window, position = _on_screen(widget, point)
    QTest.mouseClick(window, Qt.LeftButton, Qt.NoModifier, position)
    wait()


def unfold(section):
    if section.box.collapsed:
        click(unwrapped(section.box).header)


def choose(combo_box, text):
    box = unwrapped(combo_box)
    _on_screen(box, None)
    wanted = box.findText(text)
    assert wanted >= 0, f"{text!r} is not on offer"
    for _ in range(abs(wanted - box.currentIndex())):
        QTest.keyClick(box, Qt.Key_Down if wanted > box.currentIndex() else Qt.Key_Up)
    wait()


def type_into(widget, text):
    box = getattr(unwrapped(widget), "spin_box", unwrapped(widget))
    _on_screen(box, None)
    box.selectAll()
    QTest.keyClicks(box, text)
    QTest.keyClick(box, Qt.Key_Return)
    wait()


def click_row(table, row):
    table = unwrapped(table)
    click(table.viewport(), table.visualItemRect(table.item(row, 0)).center().toTuple())


def drag(widget, start, end, *, steps=4, while_held=None, button=Qt.LeftButton):
    window, first = _on_screen(widget, start)
    shift = QPoint(*end) - QPoint(*start)
    QTest.mouseMove(window, first)
    QtWidgets.QApplication.processEvents()
    QTest.mousePress(window, button, Qt.NoModifier, first)
    for step in range(1, steps + 1):
        QTest.mouseMove(window, first + shift * (step / steps))
        QtWidgets.QApplication.processEvents()
    wait()
    if while_held:
        while_held()
    QTest.mouseRelease(window, button, Qt.NoModifier, first + shift)
    wait()


def screenshot(host, path):
    wait()
    host.app.primaryScreen().grabWindow(host.window.winId()).save(str(path))

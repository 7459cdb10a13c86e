"""PySide6 objects made to behave as PythonQt's do, and to refuse whatever is not in `api`."""

import enum
import inspect
import sys

from PySide6 import QtCore, QtWidgets

from slicer_host import api


class Wrapper:
    """What the module holds in place of a Qt object."""

    def __init__(self, target, class_name=None):
        class_names = (each.__name__ for each in type(target).__mro__)
        class_name = class_name or next(name for name in class_names if name in api.CLASSES)
        self.__dict__.update(_target=target, _class_name=class_name)

    def __getattr__(self, name):
        target = self._target
        if self._has(name, "properties") or self._has(name, "read_only"):
            return _to_python(target.property(name) if self._is_qt_property(name) else getattr(target, name))
        if name == "connect":
            return self._connect
        if self._has(name, "methods"):
            return _positional_only(getattr(target, name), name)
        raise AttributeError(f"{self._class_name} has no attribute named '{name}' in slicer_host/api.py")

    def __setattr__(self, name, value):
        if not self._has(name, "properties"):
            raise AttributeError(
                f"'{name}' is not a writable property of {self._class_name} in slicer_host/api.py"
            )
        if not self._is_qt_property(name):
            setattr(self._target, name, value)
        elif not self._target.setProperty(name, value.member if isinstance(value, EnumValue) else value):
            raise AttributeError(f"property '{name}' of {self._class_name} does not accept {value!r}")

    def _has(self, name, kind):
        return name in api.names(self._class_name, kind)

    def _is_qt_property(self, name):
        return (
            isinstance(self._target, QtCore.QObject) and self._target.metaObject().indexOfProperty(name) >= 0
        )

    def _connect(self, signature, slot):
        if not self._has(signature, "signals"):
            print(f"PythonQt: QObject::connect() signal '{signature}' does not exist", file=sys.stderr)
            return False
        name, _, types = signature.rstrip(")").partition("(")
        count = len(types.split(",")) if types else 0
        # PythonQt drops the arguments that a plain function or method has no room for, but no others.
        if inspect.isfunction(slot) or inspect.ismethod(slot):
            code = slot.__code__
            if not code.co_flags & inspect.CO_VARARGS:
                count = min(count, code.co_argcount - inspect.ismethod(slot))
        getattr(self._target, name).connect(lambda *values: slot(*map(_to_python, values[:count])))
        return True


class EnumValue(int):
    """PythonQt's enums are integers."""

    member = None


class WrappedClass:
    """Makes wrapped objects, and holds the class's enums and static methods."""

    def __init__(self, target_class):
        self._class = target_class

    def __call__(self, *arguments):
        return Wrapper(self._class(*map(unwrapped, arguments)))

    def __getattr__(self, name):
        class_name = self._class.__name__
        if name in api.names(class_name, "enums"):
            return _to_python(getattr(self._class, name))
        if name in api.names(class_name, "methods"):
            return _positional_only(getattr(self._class, name), name)
        raise AttributeError(f"{class_name} has no attribute named '{name}' in slicer_host/api.py")


def unwrapped(value):
    """The PySide6 object, with which a test can click and type."""
    if isinstance(value, EnumValue):
        return value.member
    return value._target if isinstance(value, Wrapper) else value


def _to_python(value):
    if isinstance(value, enum.Enum):
        number = EnumValue(value.value)
        number.member = value
        return number
    return Wrapper(value) if isinstance(value, QtCore.QObject | QtWidgets.QTableWidgetItem) else value


def _positional_only(method, name):
    def call(*arguments, **keywords):
        if keywords:
            raise ValueError(f"Called {name}() with keyword arguments, which PythonQt does not support")
        return _to_python(method(*map(unwrapped, arguments)))

    return call

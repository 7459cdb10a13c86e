"""The host itself: it starts as Slicer does, and loads the real module files."""

import importlib.util
import sys
from pathlib import Path
from types import SimpleNamespace

import slicer
from PySide6 import QtCore, QtWidgets

from slicer_host import MODULE_FOLDERS, api, other_modules, scripted_module, widgets
from slicer_host.pythonqt import WrappedClass, Wrapper
from slicer_host.scene import start_scene

_PANEL_WIDTH, _WINDOW_SIZE = 450, (1400, 860)


class qSlicerApplication(QtWidgets.QApplication):
    startupCompleted = QtCore.Signal()

    def __init__(self, arguments):
        super().__init__(arguments)
        self.defaultScenePath = start_scene().folder.name
        self._settings = QtCore.QSettings(f"{self.defaultScenePath}/Slicer.ini", QtCore.QSettings.IniFormat)

    def userSettings(self):
        return self._settings


class qSlicerScriptedLoadableModule(QtCore.QObject):
    def __init__(self, path):
        super().__init__()
        self.path = str(path)


class Host:
    """One for the process. With a main window it needs a display."""

    def __init__(self, module_folders=MODULE_FOLDERS, *, main_window=True):
        self.app = qSlicerApplication(["host", "-platform", "xcb" if main_window else "offscreen"])
        self.app.setStyle("Fusion")
        self.logics = start_scene()
        self.registration, self.database = (
            other_modules.qSlicerAbstractModule(),
            other_modules.ctkDICOMDatabase(),
        )
        self.samples, self.selected_module, self.exit_status, self.widget = {}, None, None, None
        self.questions, self.agrees = [], False
        self._provide_names()
        if main_window:
            self._build_window()

        # In front, so that an archive's own xraypose is tested and not the one that is installed.
        sys.path[:0] = map(str, module_folders)
        self._paths = {path.stem: path for folder in module_folders for path in Path(folder).glob("*.py")}
        started = QtCore.QElapsedTimer()
        started.start()
        self.modules = [
            getattr(self._run_module_file(name), name)(Wrapper(qSlicerScriptedLoadableModule(path)))
            for name, path in self._paths.items()
        ]
        self.app.startupCompleted.emit()
        self.startup_seconds = started.nsecsElapsed() / 1e9

    def open_module(self, name="ViewpointEstimation"):
        """Make a new panel, as choosing the module does the first time."""
        holder = QtWidgets.QWidget()
        self.widget = getattr(sys.modules[name], f"{name}Widget")(Wrapper(QtWidgets.QVBoxLayout(holder)))
        self.widget.setup()
        self.widget.enter()
        # Like Slicer, keep the old widgets alive: a reload may come while one of them is calling its slot.
        self._old_holders.append(self.panel_area.takeWidget())
        self.panel_area.setWidget(holder)
        return self.widget

    def _reload(self, name):
        self._run_module_file(name)
        self.widget.cleanup()
        self.open_module(name)

    def _run_module_file(self, name):
        specification = importlib.util.spec_from_file_location(name, self._paths[name])
        module = sys.modules[name] = importlib.util.module_from_spec(specification)
        specification.loader.exec_module(module)
        return module

    def _confirm(self, text):
        self.questions.append(text)
        return self.agrees

    def _provide_names(self):
        def classes(prefix):
            names = [name for name in api.CLASSES if name.startswith(prefix)]
            found = {
                name: next(
                    (getattr(home, name) for home in (widgets, QtWidgets, QtCore) if hasattr(home, name)),
                    None,
                )
                for name in names
            }
            return {name: WrappedClass(each) for name, each in found.items() if each}

        sys.modules["qt"], sys.modules["ctk"] = (
            SimpleNamespace(**classes("Q")),
            SimpleNamespace(**classes("ctk")),
        )
        sys.modules["slicer.ScriptedLoadableModule"] = scripted_module
        sys.modules["SampleData"] = other_modules.sample_data_module(self.samples)
        vars(slicer).update(
            classes("qMRML"),
            app=Wrapper(self.app),
            cli=other_modules.cli_module(self.registration),
            dicomDatabase=Wrapper(self.database),
            modules=SimpleNamespace(brainsfit=Wrapper(self.registration), sampledata=object()),
            selfTests={},
        )
        vars(slicer.util).update(
            selectModule=lambda name: setattr(self, "selected_module", name),
            confirmOkCancelDisplay=self._confirm,
            reloadScriptedModule=self._reload,
            exit=lambda status=0: setattr(self, "exit_status", status),
        )

    def _build_window(self):
        from slicer_host.views import LayoutArea

        self.window, self.layout_area, self.panel_area = (
            QtWidgets.QWidget(),
            LayoutArea(),
            QtWidgets.QScrollArea(),
        )
        self._old_holders = []
        self.panel_area.setWidgetResizable(True)
        self.panel_area.setFixedWidth(_PANEL_WIDTH)
        layout = QtWidgets.QHBoxLayout(self.window)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.panel_area)
        layout.addWidget(self.layout_area, 1)
        self.window.setGeometry(0, 0, *_WINDOW_SIZE)
        self.window.show()

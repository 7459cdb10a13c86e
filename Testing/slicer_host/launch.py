"""Running a script with no main window: in the host, or in the Slicer that an environment variable names."""

import os
import subprocess
from pathlib import Path

import pytest

from slicer_host import MODULE_FOLDER, MODULE_FOLDERS

SELF_TESTS = Path(__file__).with_name("self_tests.py")
_HOST_PYTHON = (
    MODULE_FOLDER.parent / ".venv-slicer" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
)
SLICER_VARIABLE = "SLICER_EXECUTABLE"


def run_script(application, script, *arguments, module_folders=MODULE_FOLDERS):
    """`application` is "host" or "Slicer". The calling test is skipped if that is not to be had."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    if application == "Slicer":
        if SLICER_VARIABLE not in environment:
            pytest.skip(f"set {SLICER_VARIABLE} to run this in Slicer itself")
        command = [environment[SLICER_VARIABLE], "--disable-settings", "--ignore-slicerrc"]
    else:
        if not _HOST_PYTHON.exists():
            pytest.skip("needs slicer-core, which ./run test-slicer installs")
        command, environment["PYTHONPATH"] = [_HOST_PYTHON, "-m", "slicer_host"], str(SELF_TESTS.parents[1])
    command += ["--no-splash", "--no-main-window", "--additional-module-paths", *module_folders]
    command += ["--python-script", script, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)

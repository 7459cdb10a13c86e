"""What is kept in Slicer's settings. Not in the scene: one from elsewhere must not name a program to run."""

from pathlib import Path

import slicer


class Preference:
    def __init__(self, name: str) -> None:
        self._key = f"ViewpointTraining/{name}"

    def get(self) -> str:
        return str(slicer.app.userSettings().value(self._key) or "")

    def set(self, value: str) -> None:
        slicer.app.userSettings().setValue(self._key, value)


otherPython, chosenFolder = Preference("Python"), Preference("Folder")


def modelFolder() -> Path:
    return Path(chosenFolder.get() or Path(slicer.app.defaultScenePath, "XRayViewpoint models"))

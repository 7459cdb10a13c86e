"""Asking before anything is installed."""

from concurrent.futures import CancelledError

import slicer

from ViewpointEstimationLib.logic import Packages
from ViewpointEstimationLib.panel.Runner import Runner


def ensure(runner: Runner, needs: Packages.Needs, purpose: str) -> None:
    """Install what is missing if the user agrees, and cancel the action if not."""
    if not (wanted := Packages.missing(needs)):
        return
    Packages.checkInstallable(needs)
    size = " With GPU support, torch takes several gigabytes." * any("torch" in name for name in wanted)
    question = (
        f"{purpose} needs {', '.join(wanted)}. Download from PyPI and install into Slicer's Python?{size}\n\n"
        "Slicer's own numpy, scipy, SimpleITK, pydicom and pillow stay as they are."
    )
    if not slicer.util.confirmOkCancelDisplay(question):
        raise CancelledError
    runner.logic.install(needs, runner.progress)

"""The Python packages that some features need and Slicer lacks."""

import importlib
import platform
import re
import sys
from importlib import metadata
from subprocess import CalledProcessError

import slicer

from xraypose.errors import InputError

Needs = dict[str, str]
"""The least version of each package."""

CLASSIFYING: Needs = {"onnxruntime": "1.20"}
TRAINING: Needs = {"torch": "2.13", "onnx": "1.17", "onnxscript": "0.5"}
XREG: Needs = {"h5py": "3.11"}

_SLICERS_OWN = ("numpy", "scipy", "SimpleITK", "pydicom", "pillow")


def missing(needs: Needs) -> list[str]:
    """What pip must be asked for. Nothing is imported, so this is quick."""
    importlib.invalidate_caches()
    return [f"{name}>={least}" for name, least in needs.items() if _numbers(_version(name)) < _numbers(least)]


def checkInstallable(needs: Needs) -> None:
    if "torch" in needs and (sys.platform, platform.machine()) == ("darwin", "x86_64"):
        raise InputError("no recent torch exists for Slicer's Python on macOS")


def install(needs: Needs) -> None:
    """Without asking. pip must keep Slicer's own packages as they are, and fails if it cannot."""
    if not (wanted := missing(needs)):
        return
    checkInstallable(needs)
    pins = [f"{name}=={version}" for name in _SLICERS_OWN if (version := _version(name))]
    try:
        slicer.util.pip_install(["--only-binary=:all:", *wanted, *pins])
    except CalledProcessError:
        raise InputError(f"pip could not install {', '.join(wanted)}; the Python console says why") from None
    importlib.invalidate_caches()


def _version(name: str) -> str:
    """Empty if the package is absent. Other builds, such as onnxruntime-gpu, serve as well."""
    for distribution in (name, f"{name}-gpu", f"{name}-directml"):
        try:
            return metadata.version(distribution)
        except metadata.PackageNotFoundError:
            continue
    return ""


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:2]]

"""The pose of an X-ray from a CT. Frames and units are defined in docs/frames.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from xraypose.errors import InputError as InputError
    from xraypose.estimate.classify.classifier import Classifier as Classifier
    from xraypose.estimate.estimator import Estimator as Estimator
    from xraypose.estimate.export import export_camera as export_camera
    from xraypose.geometry.camera import Camera as Camera
    from xraypose.geometry.volume import Volume as Volume
    from xraypose.io.camera_files import read_camera as read_camera
    from xraypose.io.classification import Classification as Classification
    from xraypose.io.ct import read_ct as read_ct
    from xraypose.io.radiograph import Radiograph as Radiograph
    from xraypose.io.radiograph_file import read_radiograph as read_radiograph
    from xraypose.io.result import Result as Result
    from xraypose.io.result_files import read_result as read_result
    from xraypose.render.cone import Renderer as Renderer
    from xraypose.render.fourier import FourierRenderer as FourierRenderer
    from xraypose.render.simulator import Simulator as Simulator
    from xraypose.render.simulator_settings import SimulatorSettings as SimulatorSettings

# Imported on first use, so that `xraypose --help` and Slicer's start do not wait for scipy and SimpleITK.
_MODULE_OF = {
    "Camera": "geometry.camera",
    "Classification": "io.classification",
    "Classifier": "estimate.classify.classifier",
    "Estimator": "estimate.estimator",
    "FourierRenderer": "render.fourier",
    "InputError": "errors",
    "Radiograph": "io.radiograph",
    "Renderer": "render.cone",
    "Result": "io.result",
    "Simulator": "render.simulator",
    "SimulatorSettings": "render.simulator_settings",
    "Volume": "geometry.volume",
    "export_camera": "estimate.export",
    "read_ct": "io.ct",
    "read_radiograph": "io.radiograph_file",
    "read_camera": "io.camera_files",
    "read_result": "io.result_files",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'xraypose' has no attribute {name!r}")
    return getattr(import_module(f"xraypose.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__

"""The models on offer, and what the chosen one makes of the X-ray."""

from pathlib import Path
from typing import Any

from ViewpointEstimationLib.logic import Packages
from ViewpointEstimationLib.logic.Models import drawSphere
from ViewpointEstimationLib.logic.Outputs import Outputs
from ViewpointEstimationLib.logic.Parameters import Node, Parameters
from ViewpointEstimationLib.logic.RadiographInput import RadiographInput
from xraypose.errors import InputError
from xraypose.estimate.classify.classifier import Classifier
from xraypose.geometry.volume import Volume
from xraypose.io.classification import Classification, classification_to_json
from xraypose.io.files import blaming
from xraypose.io.model_file import read_sealed

BUILT_IN = "built-in"

knownModels: list[str] = []
"""The files that were trained or loaded since Slicer started. Closing the scene does not forget them."""


def offerModel(path: Path) -> str:
    """Add a file to `knownModels`, if it is a sound model. Returns its value for `Parameters.model`."""
    with blaming(path):
        read_sealed(path)
    if (name := str(path.absolute())) not in knownModels:
        knownModels.append(name)
        Parameters().node.Modified()  # so that the panel lists it
    return name


class Classifiers:
    def __init__(self, parameters: Parameters, outputs: Outputs, radiographs: RadiographInput) -> None:
        self._parameters, self._outputs, self._radiographs = parameters, outputs, radiographs
        self.release()

    def release(self) -> None:
        self._loaded: tuple[tuple, Classifier] | None = None

    @property
    def choices(self) -> dict[str, str]:
        """Each value for `Parameters.model`, with its name."""
        files = [name for name in (*knownModels, self._parameters.model) if name not in ("", BUILT_IN)]
        return {"": "None", BUILT_IN: "Built-in (chest)"} | {name: Path(name).name for name in files}

    @property
    def classifier(self) -> Classifier:
        model = self._parameters.model
        if not model:
            raise InputError("choose a model first")
        if Packages.missing(Packages.CLASSIFYING):
            raise InputError("a model needs the Python package onnxruntime")
        path = None if model == BUILT_IN else Path(model)
        with blaming(model):
            key = (model, path and path.stat().st_mtime_ns)
        if self._loaded is None or self._loaded[0] != key:
            self._loaded = key, Classifier(path)
        return self._loaded[1]

    @property
    def answer(self) -> dict[str, Any] | None:
        """As `xraypose classify` writes it. None once the model or the X-ray has changed."""
        parameters, node = self._parameters, self._parameters.radiograph
        if node is None or node is not parameters.classifiedRadiograph:
            return None
        try:
            return parameters.classification if parameters.classifiedInputs == self._inputs(node) else None
        except InputError:
            return None

    def publish(self, found: Classification, node: Node, ct: Volume | None) -> None:
        parameters = self._parameters
        parameters.classification = classification_to_json(found)
        parameters.classifiedRadiograph, parameters.classifiedInputs = node, self._inputs(node)
        drawSphere(self._outputs.make("sphere"), found, ct)

    def _inputs(self, node: Node) -> list:
        return [self._parameters.model, self._radiographs.fingerprint(node)]

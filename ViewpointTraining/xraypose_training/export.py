"""From a trained network to a model file."""

import io
import logging
import warnings
from contextlib import redirect_stdout
from copy import deepcopy
from pathlib import Path

import numpy as np
import onnx
import onnxscript  # noqa: F401 (the exporter needs it, and its absence should show before training, not after)
import torch

from xraypose.io import model_file
from xraypose_training.networks import Network

_LARGE_TENSOR = 20_000


def export(network: Network, description: model_file.ModelDescription, path: Path) -> None:
    network = deepcopy(network).to("cpu", memory_format=torch.contiguous_format).eval()
    network.precision = None
    side = description.input_size
    # The exporter talks of optional packages and of its own deprecations, which no user can act on.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(), redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            network,
            (torch.zeros(2, 1, side, side),),
            input_names=[model_file.INPUT],
            output_names=list(model_file.OUTPUTS),
            dynamic_shapes=({0: torch.export.Dim("count")},),
            opset_version=18,
            dynamo=True,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    # These notes hold stack traces, and with them the paths of the machine that trained the model.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer, *graph.value_info):
        del part.metadata_props[:]
    _store_as_halves(graph)
    model.doc_string = model_file.UNSEALED
    onnx.helper.set_model_props(model, model_file.properties(description))
    model_file.write_sealed(path, model.SerializeToString())


def _store_as_halves(graph: onnx.GraphProto) -> None:
    """This halves the file. onnxruntime casts the weights back once, as it loads them."""
    for tensor in graph.initializer:
        values = onnx.numpy_helper.to_array(tensor)
        if values.dtype == np.float32 and values.size > _LARGE_TENSOR and np.abs(values).max() < 1e4:
            name, stored = tensor.name, f"{tensor.name}.half"
            tensor.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), stored))
            graph.node.insert(0, onnx.helper.make_node("Cast", [stored], [name], to=onnx.TensorProto.FLOAT))

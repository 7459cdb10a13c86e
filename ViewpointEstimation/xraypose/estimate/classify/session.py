"""Runs a model file with onnxruntime."""

from pathlib import Path

import numpy as np

from xraypose.errors import InputError
from xraypose.io.files import blaming, reading
from xraypose.io.model_file import INPUT, OUTPUTS, description_in, read_sealed
from xraypose.threads import CORES

_ONLY_FATAL_MESSAGES = 4


class Session:
    """A model is data: no operator library is registered, so only onnxruntime's own arithmetic can run."""

    def __init__(self, path: Path) -> None:
        with blaming(path):
            model = read_sealed(path)
        try:
            import onnxruntime
        except ImportError:
            raise InputError(
                'a classifier needs onnxruntime: install xraypose with the extra "classify"'
            ) from None
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = _ONLY_FATAL_MESSAGES, CORES
        # Threads that spin after a run would hold up the search that follows it.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        with reading(path):
            self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
            self.description = description_in(self._session.get_modelmeta().custom_metadata_map)
            side = self.description.input_size
            logits, familiarity = self.run(np.eye(side, dtype=np.float32)[None, None])
            if (logits.shape, familiarity.shape) != ((1, len(self.description.classes)), (1,)):
                raise InputError("the model's outputs do not match its description")
            if not (np.isfinite(logits).all() and np.isfinite(familiarity).all()):
                raise InputError("the model's outputs are not finite numbers")

    def run(self, images: np.ndarray) -> list[np.ndarray]:
        """For images [n, 1, row, column], the logits of the classes (n, classes) and of familiarity (n,)."""
        return self._session.run(OUTPUTS, {INPUT: images})

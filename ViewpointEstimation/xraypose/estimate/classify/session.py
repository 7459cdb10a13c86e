"""Runs a model file with onnxruntime."""

from pathlib import Path

import numpy as np

from xraypose.errors import InputError
from xraypose.estimate.classify.decoders import decoder_for
from xraypose.io.files import blaming, printable, reading
from xraypose.io.model_file import INPUT, OUTPUTS, description_in, read_sealed, short_checksum
from xraypose.threads import CORES

_ONLY_FATAL_MESSAGES = 4


class Session:
    """A model is data: no operator library is registered, so only onnxruntime's own arithmetic can run."""

    def __init__(self, path: Path, category: str | None = None) -> None:
        with blaming(path):
            model = read_sealed(path)
        self.checksum = short_checksum(model)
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
            decoders = {name: decoder_for(readout) for name, readout in self.description.readouts.items()}
            ends = np.cumsum([decoder.width for decoder in decoders.values()])
            side = self.description.input_size
            outputs, familiarity = self._session.run(OUTPUTS, {INPUT: np.eye(side, dtype="f")[None, None]})
            if (outputs.shape, familiarity.shape) != ((1, ends[-1]), (1,)):
                raise InputError("the model's outputs do not match its description")
            if not (np.isfinite(outputs).all() and np.isfinite(familiarity).all()):
                raise InputError("the model's outputs are not finite numbers")
            category = _chosen_category(list(decoders), category)
        self.decoder, end = decoders[category], ends[list(decoders).index(category)]
        self._columns = slice(end - self.decoder.width, end)

    def run(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For images [n, 1, row, column], a row of outputs for `decoder`, and the logit of familiarity."""
        outputs, familiarity = self._session.run(OUTPUTS, {INPUT: images})
        return outputs[:, self._columns], familiarity


def _chosen_category(names: list[str], category: str | None) -> str:
    if category is None and len(names) == 1:
        return names[0]
    if category in names:
        return category
    if names == [""]:
        raise InputError("this model has no categories")
    raise InputError(f"name one of this model's categories: {printable(', '.join(names)):.300}")

"""Checkpoints: plain arrays and JSON in an .npz file, so that loading one unpickles nothing."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from xraypose.errors import InputError
from xraypose.io.files import reading, replacing
from xraypose_training.job import checkpoint_path
from xraypose_training.schedule import Schedule
from xraypose_training.settings import Settings

_FORMAT = 1


def saved_settings(model_path: Path) -> Settings | None:
    """The settings of the unfinished run that is to write this model, if there is one."""
    path = checkpoint_path(model_path)
    if not path.exists():
        return None
    with reading(path), np.load(path, allow_pickle=False) as arrays:
        return Settings.from_json(_header(arrays)["settings"])


def _header(arrays: Any) -> dict[str, Any]:
    header = json.loads(str(arrays["header"]))
    if header["format"] != _FORMAT:
        raise InputError("this checkpoint is from another version of xraypose")
    return header


class Checkpoint:
    """The state of one run. `fingerprints` stand for its CTs, which a resumed run must share."""

    def __init__(
        self,
        model_path: Path,
        settings: Settings,
        fingerprints: list[list[str]],
        network: torch.nn.Module,
        optimizers: Sequence[torch.optim.Optimizer],
        note: str = "",
    ) -> None:
        self.note = note
        """For the model. If it is empty, loading brings back the saved one."""
        self.path = checkpoint_path(model_path)
        self._settings, self._fingerprints = settings, fingerprints
        self._network, self._optimizers = network, optimizers

    def save(self, schedule: Schedule) -> None:
        """The last checkpoint stays until this one is whole and on the disk."""
        tensors = {f"network/{name}": value for name, value in self._network.state_dict().items()}
        for number, optimizer in enumerate(self._optimizers):
            for index, state in optimizer.state_dict()["state"].items():
                tensors |= {f"optimizer{number}/{index}/{name}": value for name, value in state.items()}
        arrays: dict[str, Any] = {name: value.cpu().numpy() for name, value in tensors.items()}
        header = {
            "format": _FORMAT,
            "settings": asdict(self._settings),
            "fingerprints": self._fingerprints,
            "schedule": asdict(schedule),
            "note": self.note,
        }
        with replacing(self.path) as scratch, scratch.open("wb") as file:
            np.savez(file, header=json.dumps(header), **arrays)
            file.flush()
            os.fsync(file.fileno())

    def load(self) -> Schedule:
        with reading(self.path), np.load(self.path, allow_pickle=False) as arrays:
            header = _header(arrays)
            self._check_same_run(header)
            self.note = self.note or str(header.get("note", ""))

            def under(prefix: str) -> dict[str, torch.Tensor]:
                names = (name for name in arrays if name.startswith(prefix))
                return {name.removeprefix(prefix): torch.from_numpy(arrays[name]) for name in names}

            self._network.load_state_dict(under("network/"))
            for number, optimizer in enumerate(self._optimizers):
                saved = optimizer.state_dict()
                for key, value in under(f"optimizer{number}/").items():
                    index, name = key.split("/")
                    saved["state"].setdefault(int(index), {})[name] = value
                optimizer.load_state_dict(saved)
            return Schedule(**header["schedule"])

    def _check_same_run(self, header: dict[str, Any]) -> None:
        if header["fingerprints"] != self._fingerprints:
            raise InputError("this run was started with other CTs or pictures")
        budget = {"minutes": self._settings.minutes, "steps": self._settings.steps}
        saved = replace(Settings.from_json(header["settings"]), **budget)  # type: ignore[arg-type]
        for name, value in vars(saved).items():
            if value != getattr(self._settings, name):
                raise InputError(f"this run was started with {name} {value}; only its budget can be changed")

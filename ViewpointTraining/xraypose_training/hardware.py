"""Where training runs: the device, its precision, and the other processes that torchrun started."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import distributed, nn

from xraypose.errors import InputError
from xraypose.render.kernel_torch import gpu

Value = TypeVar("Value")

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    rank: int = 0
    processes: int = 1

    @property
    def leads(self) -> bool:
        """Only the leader validates, reports and writes."""
        return self.rank == 0

    @property
    def precision(self) -> torch.dtype | None:
        """bfloat16, which needs no loss scaling, where the hardware has it. Emulated, it is slow."""
        if self.device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = self.device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
        return torch.bfloat16 if native else None

    def shared(self, network: nn.Module) -> nn.Module:
        """The network, with its gradients averaged over the processes."""
        if self.processes == 1:
            return network
        return nn.parallel.DistributedDataParallel(network, broadcast_buffers=False)

    def agreed(self, value: Value) -> Value:
        """The leader's value. Every process must ask at the same point."""
        box = [value]
        if self.processes > 1:
            distributed.broadcast_object_list(box)
        return box[0]


def _device(name: str) -> torch.device:
    found = gpu() or torch.device("cpu")
    if name not in ("auto", "cpu", found.type):
        raise InputError(f"torch finds no {name} device here; choose cpu or auto")
    if name == "cpu" or found.type != "cuda":
        return torch.device("cpu") if name == "cpu" else found
    # The render kernel asks for "cuda", which this makes each process's own card.
    index = int(os.environ.get("LOCAL_RANK", 0))
    if index >= torch.cuda.device_count():
        raise InputError(
            f"there are more processes than the {torch.cuda.device_count()} GPUs of this machine"
        )
    torch.cuda.set_device(index)
    torch.backends.cudnn.benchmark = True
    return torch.device("cuda", index)


def _keep_freed_memory() -> None:
    """glibc hands large blocks back to the system at once, and each step then faults them all in again."""
    if platform.libc_ver()[0] == "glibc":
        for parameter in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(parameter, 2**30)


@contextmanager
def hardware_for(device_name: str = "auto", threads: int | None = None) -> Iterator[Hardware]:
    device = _device(device_name)
    if threads:
        torch.set_num_threads(threads)
    _keep_freed_memory()
    torch.set_flush_denormal(True)
    try:
        if int(os.environ.get("WORLD_SIZE", 1)) == 1:
            yield Hardware(device)
        else:
            distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
            yield Hardware(device, distributed.get_rank(), distributed.get_world_size())
            distributed.destroy_process_group()
    finally:
        torch.set_flush_denormal(False)

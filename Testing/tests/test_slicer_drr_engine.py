"""How the Slicer module chooses between coarse and full, and between the CPU and a GPU."""

from itertools import count

import numpy as np
import pytest

from ViewpointEstimationLib.logic import DrrEngine
from xraypose import Camera, Renderer, Volume

CT = Volume(np.random.default_rng(0).uniform(-1000, 1000, (20, 20, 20)), np.diag([5.0, 5, 5, 1]))
CAMERA = Camera.from_c_arm(30, 10, isocentre=CT.centre, image_size=(40, 40), pixel_spacing=(5, 5))


@pytest.fixture
def engine():
    return DrrEngine.DrrEngine(Renderer(CT, backend="scipy"))


@pytest.fixture
def gpu(monkeypatch):
    """torch's CPU, passed off as a GPU that is ten times as fast."""
    torch = pytest.importorskip("torch")
    from xraypose.render import kernel_torch

    monkeypatch.setattr(kernel_torch, "gpu", lambda: torch.device("cpu"))
    monkeypatch.setattr(DrrEngine, "_milliseconds", lambda each, _: 1 if each.backend == "torch" else 10)
    return kernel_torch


def notice_with_a_right_image(engine):
    np.testing.assert_allclose(engine.render(CAMERA, useGpu=True), engine.cpu.render(CAMERA), atol=1e-4)
    return engine.notice


def test_a_slow_computer_drags_with_coarser_voxels(engine, monkeypatch):
    sizes = []
    monkeypatch.setattr(DrrEngine, "perf_counter", count().__next__)
    monkeypatch.setattr(engine.cpu, "render", lambda camera, voxel_size: sizes.append(voxel_size))
    for _ in range(20):
        engine.render(CAMERA, coarse=True)
    assert sizes == sorted(sizes)
    assert sizes[-1] == pytest.approx(2 * sizes[0])


@pytest.mark.full
def test_a_faster_gpu_is_used_until_it_fails(engine, gpu, monkeypatch):
    def fail(*_):
        raise RuntimeError("CUDA out of memory\nand a long story")

    assert notice_with_a_right_image(engine).startswith("The GPU is used")
    monkeypatch.setattr(gpu, "sum_slices", fail)
    assert notice_with_a_right_image(engine) == "The GPU failed (CUDA out of memory), so the CPU is used."


@pytest.mark.full
@pytest.mark.parametrize("fault", ["no GPU", "no faster", "wrong image"])
def test_a_gpu_that_is_absent_slow_or_wrong_is_not_used(engine, gpu, monkeypatch, fault):
    real = gpu.sum_slices
    faults = {
        "no GPU": (gpu, "gpu", lambda: None),
        "no faster": (DrrEngine, "_milliseconds", lambda *_: 5),
        "wrong image": (gpu, "sum_slices", lambda *arguments: 0 * real(*arguments)),
    }
    monkeypatch.setattr(*faults[fault])
    assert fault in notice_with_a_right_image(engine)
    assert engine.notice.endswith("so the CPU is used.")

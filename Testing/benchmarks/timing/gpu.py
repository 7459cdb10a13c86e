"""Our torch back end beside nanodrr's quickest modes, by the wall clock on one card."""

from functools import partial

import numpy as np
import torch
from nanodrr.drr import render

from benchmarks.inputs import views_round_the_body
from benchmarks.timing import registration
from benchmarks.timing.bench import CHEST, timed
from benchmarks.timing.quality import ExactViews, fewest_samples
from benchmarks.timing.rows import Row
from benchmarks.timing.torch_peers import Nanodrr
from xraypose import Renderer
from xraypose.render.differentiable import TorchFourierRenderer, TorchRenderer

_SIDES = (200, 512)


def measure(bench):
    device = torch.device(bench.device)
    if device.type != "cpu" and not torch.get_device_module(device).is_available():
        raise SystemExit(
            f"torch finds no {device.type} device; `--device cpu --quick` checks that this part runs"
        )
    where = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    ct, xrays = registration.cases(bench)
    with torch.no_grad():
        for side in _SIDES[: bench.count(2)]:
            yield from _views(bench, ct, side, f"On {where}: ")
    task = f"On {where}: {registration.TASK.lower()}"
    yield registration.ours(ct, xrays, "torch", task)
    yield registration.theirs(ct, xrays, Nanodrr(ct, device), task)


def _views(bench, ct, side, prefix):
    batch, checked = bench.count(32, 2), bench.count(4, 2)
    cameras = views_round_the_body(ct, side, batch * bench.count(4), seed=1)
    cameras = list(np.random.default_rng(0).permutation(cameras))
    exact, peer = ExactViews(ct, cameras[:checked]), Nanodrr(ct, bench.device)
    theirs = [torch.stack(list(map(peer.pose, cameras)))]
    ours = [
        torch.tensor(np.array([getattr(each, name) for each in cameras])) for name in ("rotation", "source")
    ]
    targets = peer.detector(cameras[0]).reshape(1, -1, 3)

    def nanodrr(samples, poses):
        """On CUDA its default back end is Triton."""
        rays = {"src": targets.new_zeros(len(poses), 1, 3), "tgt": targets.expand(len(poses), -1, -1)}
        return render(peer.subject, None, poses, None, side, side, samples, **rays)[:, 0]

    def sampled(samples):
        return nanodrr(samples, theirs[0][:checked]).cpu().numpy()

    samples = fewest_samples(exact, sampled)
    interpolated = exact.quality(sampled(samples))

    def row(kind, size, program, draw, poses, note):
        seconds, images = _timed_in_batches(draw, poses, size, bench.device, checked)
        task = f"{prefix}{kind} view, {side} px, {'alone' if size == 1 else f'in batches of {size}'}"
        if kind == "Fourier":
            return Row(task, CHEST, program, seconds, note=note)
        return Row.of_images(task, CHEST, program, seconds, exact.quality(images), interpolated, note)

    renderer = Renderer(ct, backend="torch")
    yield row(
        "cone-beam",
        1,
        "torch",
        lambda one: torch.from_numpy(renderer.render(*one))[None],
        [cameras],
        "`Renderer`",
    )
    for kind, module in (
        ("cone-beam", TorchRenderer(ct, cameras[0], smooth=False)),
        ("Fourier", TorchFourierRenderer(ct, cameras[0])),
    ):
        for size in (1, batch):
            yield row(kind, size, "torch", module.to(bench.device), ours, f"`{type(module).__name__}`")
    modes = [("float32", False), *[("float32", True), ("bfloat16", True)] * targets.is_cuda]
    for precision, compiled in modes:
        # The voxels alone: its geometry in 16 bits would miss the accuracy.
        peer.subject._image_hu = peer.subject._image_hu.to(getattr(torch, precision))
        for size in (1, batch):
            draw = partial(nanodrr, samples)
            if compiled:
                torch.compiler.reset()
                draw = torch.compile(draw, mode="reduce-overhead", fullgraph=True)
            note = f"{samples} samples, {precision}{', compiled' * compiled}"
            yield row("cone-beam", size, "nanodrr", draw, theirs, note)


def _timed_in_batches(draw, poses, size, device, checked):
    """Seconds a view, with the card waited for after each call; and the first `checked` images."""
    batches = [[part[start : start + size] for part in poses] for start in range(0, len(poses[0]), size)]

    def finished(batch):
        images = draw(*batch)
        torch.get_device_module(device).synchronize()
        return images

    # Once through, for compiling and for the copies made once for a CT.
    for batch in batches:
        finished(batch)
    seconds = sum(timed(finished, batch)[1] for batch in batches)
    images = np.concatenate(
        [finished(batch).float().cpu().numpy() for batch in batches[: -(-checked // size)]]
    )
    return seconds / len(poses[0]), images[:checked]

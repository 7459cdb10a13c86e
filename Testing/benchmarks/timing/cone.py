"""Cone-beam views, beside the peers."""

from collections import defaultdict
from functools import partial

import numpy as np
import torch

import plastimatch_peer
import xraypose
from benchmarks.inputs import views_round_the_body
from benchmarks.timing.bench import BACKENDS, CHEST, COARSE, LONG, timed
from benchmarks.timing.quality import ExactViews, Quality, fewest_samples
from benchmarks.timing.rows import Row
from benchmarks.timing.rtk_peer import Rtk
from benchmarks.timing.torch_peers import Diffdrr, Nanodrr

SIDES = (200, 512)
# Of each CT, for the peers. Ours, being quick, are timed on those and on the poses between them.
_VIEWS = {COARSE: 2, CHEST: 6, LONG: 3}
_OURS_FOR_EACH = 5


def measure(bench):
    if not plastimatch_peer.INSTALLED:
        print("Plastimatch is not installed, so it is left out.")
    for name, count in _VIEWS.items():
        found = defaultdict(list)
        for path in bench.ct_paths(name):
            for key, *figures in _of_one_ct(bench, xraypose.read_ct(path), bench.count(count)):
                found[key].append(figures)
        pooled = {key: _pooled(*zip(*figures, strict=True)) for key, figures in sorted(found.items())}
        for (side, program), (seconds, quality, note) in pooled.items():
            task, (_, interpolated, _) = f"Cone-beam view, {side} px", pooled[side, "RTK"]
            yield Row.of_images(task, name, program, seconds, quality, interpolated, note)


def _pooled(seconds, qualities, samples):
    errors, sharpnesses = zip(*qualities, strict=True)
    note = f"{'/'.join(map(str, sorted(set(samples))))} samples" if samples[0] else ""
    return float(np.mean(seconds)), Quality(max(errors), float(np.mean(sharpnesses))), note


def _of_one_ct(bench, ct, count):
    """For each size and program: the mean seconds, the quality, and any samples a ray."""
    cameras = {side: views_round_the_body(ct, side, count * _OURS_FOR_EACH, seed=1) for side in SIDES}
    shared = {side: cameras[side][::_OURS_FOR_EACH] for side in SIDES}
    exact = {side: ExactViews(ct, shared[side]) for side in SIDES}

    for backend in BACKENDS:
        renderer = xraypose.Renderer(ct, backend=backend)
        for side in SIDES:
            # Other poses first, so that the copies made once for a CT are not counted.
            for camera in views_round_the_body(ct, side, 8):
                renderer.render(camera)
            images, seconds = zip(*(timed(renderer.render, each) for each in cameras[side]), strict=True)
            yield (side, backend), np.mean(seconds), exact[side].quality(images[::_OURS_FOR_EACH]), None
    del renderer

    def of_peer(program, render, samples=None):
        render(views_round_the_body(ct, 32, 1)[0])
        for side in SIDES:
            images, seconds = zip(*map(render, shared[side]), strict=True)
            yield (side, program), np.mean(seconds), exact[side].quality(images), samples

    if plastimatch_peer.INSTALLED:
        yield from of_peer("Plastimatch", plastimatch_peer.Plastimatch(ct, bench.folder).render)
    yield from of_peer("RTK", Rtk(ct, bench.folder).render)
    for kind in (Nanodrr, Diffdrr):
        render = partial(_render_on_torch, kind(ct))
        samples = fewest_samples(
            exact[SIDES[0]], lambda n, render=render: [render(n, c)[0] for c in shared[SIDES[0]]]
        )
        yield from of_peer(kind.name, partial(render, samples), samples)


def _render_on_torch(peer, samples, camera):
    with torch.inference_mode():
        image, seconds = timed(peer.image, peer.pose(camera), peer.detector(camera), samples)
    return image.numpy(), seconds

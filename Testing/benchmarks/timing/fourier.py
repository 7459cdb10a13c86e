"""Fourier set-up and views, beside additive projection."""

import tracemalloc
from functools import partial

import numpy as np

import xraypose
from benchmarks.inputs import views_round_the_body
from benchmarks.timing.bench import BACKENDS, CHEST, COARSE, LONG, run_python, timed
from benchmarks.timing.quality import ExactViews
from benchmarks.timing.rows import Row
from xraypose.render.additive import AdditiveRenderer
from xraypose.render.fourier import INTERPOLATIONS
from xraypose.render.parallel_beam import ParallelBeam

_SIDE = 256
_FAR_MM = 1e7
_VOXEL_MM = 1.5
_COMPILE = """
import numpy, xraypose
ct = xraypose.Volume(numpy.zeros((8, 8, 8)), numpy.eye(4))
xraypose.FourierRenderer(ct).render(xraypose.Camera.from_view("AP", isocentre=ct.centre))
"""


def measure(bench):
    # Compiled code is cached, so only the first run ever waits for it.
    run_python("-c", _COMPILE)
    for name in (CHEST, COARSE, LONG):
        yield from _of_one_ct(bench, name, xraypose.read_ct(bench.ct_paths(name)[0]))


def _of_one_ct(bench, name, ct):
    checked = views_round_the_body(ct, _SIDE, bench.count(4 if name == CHEST else 2), seed=2)
    # In no order, so that a view finds nothing of the last one in the cache.
    fresh = np.random.default_rng(0).permutation(
        views_round_the_body(ct, _SIDE, bench.count(300, 30), seed=3)
    )
    exact, task = _exact(ct, checked), f"Fourier view, {_SIDE} px"
    images, seconds = zip(*map(partial(timed, AdditiveRenderer(ct).render), checked), strict=True)
    interpolated = exact.quality(images)
    additive = Row.of_images(
        task, name, "Additive projection", float(np.mean(seconds)), interpolated, interpolated
    )

    def views(task, renderer, cameras, exact=exact, checked=checked):
        seconds = float(np.mean([timed(renderer.render, camera)[1] for camera in cameras]))
        quality = exact.quality([renderer.render(camera) for camera in checked])
        return Row.of_images(task, name, renderer.backend, seconds, quality, interpolated)

    for backend in BACKENDS:
        # The first of these also loads numba, as a user's first does.
        renderer, seconds = timed(_ready, ct, backend, checked[0])
        yield Row(
            "Fourier set-up and first view", name, backend, seconds, megabytes=_peak(ct, backend, checked[0])
        )
        yield views(task, renderer, fresh)
        if name == CHEST:
            detector = {"image_size": fresh[0].image_size, "pixel_spacing": fresh[0].pixel_spacing}
            named = [
                xraypose.Camera.from_c_arm(a, isocentre=ct.centre, **detector) for a in (180, 90, 0, -90)
            ]
            yield views(f"{task}, AP, PA and lateral", renderer, named, _exact(ct, named[:2]), named[:2])
    yield additive
    for kernel in (each for each in INTERPOLATIONS if each != "mixed" and name == CHEST):
        renderer = xraypose.FourierRenderer(ct, kernel, voxel_size=_VOXEL_MM, backend="scipy")
        yield views(f"{task}, `{kernel}`", renderer, fresh[:20])


def _ready(ct, backend, camera):
    renderer = xraypose.FourierRenderer(ct, backend=backend)
    renderer.render(camera)
    return renderer


def _peak(ct, backend, camera):
    tracemalloc.start()
    _ready(ct, backend, camera)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6


def _exact(ct, cameras):
    """From sources so far away that the rays are parallel, with the same pixels at the CT's centre."""

    def far(camera):
        spacing = np.linalg.norm(ParallelBeam.through(ct, camera).ras_steps[:, :2], axis=0)
        detector = {"sdd": _FAR_MM, "image_size": camera.image_size, "pixel_spacing": spacing}
        return xraypose.Camera.from_pose(
            camera.rotation, ct.centre - _FAR_MM * camera.rotation[2], **detector
        )

    return ExactViews(ct, list(map(far, cameras)))

"""Our estimate, with no starting pose, beside peers that start near the truth."""

import numpy as np

import xraypose
from benchmarks.timing.bench import BACKENDS, CHEST, of_poses, pose_error, timed
from benchmarks.timing.estimate import estimates
from benchmarks.timing.peer_registration import DEFAULT_SAMPLES, SCALES, register, start_near
from benchmarks.timing.rows import Row
from benchmarks.timing.torch_peers import Diffdrr, Nanodrr

TASK = "Finding a pose; the peers start 10 mm and 10 degrees away"


def measure(bench):
    ct, xrays = cases(bench)
    for backend in BACKENDS:
        yield ours(ct, xrays, backend, TASK)
    for kind in (Nanodrr, Diffdrr):
        yield theirs(ct, xrays, kind(ct), TASK)
    task, xrays = "The same, with the peers' default of 500 samples a ray", xrays[: bench.count(2)]
    yield ours(ct, xrays, "numba", task)
    for kind in (Nanodrr, Diffdrr):
        yield theirs(ct, xrays, kind(ct), task, DEFAULT_SAMPLES)


def cases(bench):
    """Without collimation or instruments, for which the peers have no remedy."""
    (path,) = bench.ct_paths(CHEST)
    return xraypose.read_ct(path), bench.xrays(path, bench.count(5), clutter=0)


def ours(ct, xrays, backend, task):
    """As for the peers, what is done once for a CT is left out, by estimating another image first."""
    estimator, other = xraypose.Estimator(ct, backend=backend), xrays[0].read()
    estimator.estimate(other.with_geometry(pixels=other.pixels[::-1, ::-1]))
    return Row(task, CHEST, backend, **of_poses(*zip(*estimates(estimator, xrays), strict=True)))


def theirs(ct, xrays, peer, task, scales=SCALES):
    rng, seconds, errors = np.random.default_rng(0), [], []
    # Its first steps load and compile code.
    next(register(peer, xrays[0].read().pixels, xrays[0].truth, ct.centre))
    for xray in xrays:
        stages = register(peer, xray.read().pixels, start_near(xray.truth, ct.centre, rng), ct.centre, scales)
        (*_, found), taken = timed(list, stages)
        seconds.append(taken)
        errors.append(pose_error(found, xray.truth, ct))
    return Row(task, CHEST, peer.name, **of_poses(seconds, errors))

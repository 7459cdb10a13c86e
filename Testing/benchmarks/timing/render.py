"""A first DRR, and the simulator."""

import numpy as np

import xraypose
from benchmarks.inputs import views_round_the_body
from benchmarks.timing.bench import BACKENDS, CHEST, COARSE, LONG, run_command, timed
from benchmarks.timing.rows import Row


def measure(bench):
    out = bench.folder / "drr.png"
    for backend in BACKENDS:
        run_command("render", bench.ct_paths(COARSE)[0], "--size", 64, "--out", out, backend=backend)
        for name in (CHEST, LONG):
            words = ("render", *bench.ct_paths(name), "--angles", 30, 10, "--out", out)
            seconds, megabytes = run_command(*words, backend=backend)
            yield Row("`xraypose render`, 512 px", name, backend, seconds, megabytes=megabytes)
        for name, side in ((COARSE, 96), (COARSE, 512), (CHEST, 512)):
            ct, rng = xraypose.read_ct(bench.ct_paths(name)[0]), np.random.default_rng(0)
            simulator = xraypose.Simulator(ct, backend=backend)
            cameras = views_round_the_body(ct, side, 4) + views_round_the_body(
                ct, side, bench.count(10), seed=1
            )
            seconds = [
                timed(simulator.simulate, c, rng, xraypose.SimulatorSettings.random(rng))[1] for c in cameras
            ]
            yield Row(f"Simulated radiograph, {side} px", name, backend, float(np.mean(seconds[4:])))

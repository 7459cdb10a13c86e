"""Tracking a run, and a cohort."""

import csv

import numpy as np
from PIL import Image

import xraypose
from benchmarks.inputs import carried_round, views_round_the_body
from benchmarks.timing.bench import BACKENDS, CHEST, COARSE, Xray, pose_error, run_command, timed
from benchmarks.timing.rows import Row


def measure(bench):
    yield from _tracking(bench)
    yield _cohort(bench)


def _tracking(bench):
    ct, rng = xraypose.read_ct(path := bench.ct_paths(CHEST)[0]), np.random.default_rng(0)
    first, simulator = views_round_the_body(ct, 512, 1, seed=4)[0], xraypose.Simulator(ct, voxel_size=1.5)
    (folder := bench.folder / "run").mkdir()
    frames = [
        Xray(folder / f"{n}.png", carried_round(first, ct.centre, [0.3 * n, 0, n]))
        for n in range(bench.count(40, 4))
    ]
    for frame in frames:
        pixels = simulator.simulate(frame.truth, rng, xraypose.SimulatorSettings(kvp=70, photons=1500))
        Image.fromarray((pixels * 255).astype(np.uint8)).save(frame.path, compress_level=1)

    def median_error(results):
        pairs = zip(results, frames[1:], strict=True)
        return float(np.median([pose_error(result.camera, frame.truth, ct) for result, frame in pairs]))

    for backend in BACKENDS:
        run = xraypose.Estimator(ct, backend=backend).track([frame.read() for frame in frames])
        next(run)
        results, seconds = timed(list, run)
        yield Row(
            "Tracking, each further frame",
            CHEST,
            backend,
            seconds / len(results),
            error_mm=median_error(results),
        )
    out = bench.folder / "tracked"
    seconds, megabytes = run_command("estimate", path, folder, "--run", "--out", out, *frames[0].options)
    error = median_error([xraypose.read_result(out / f"{frame.path.stem}.json") for frame in frames[1:]])
    task = f"`xraypose estimate --run`, {len(frames)} frames"
    yield Row(task, CHEST, BACKENDS[0], seconds, error_mm=error, megabytes=megabytes)


def _cohort(bench):
    pairs = [(ct, xray) for ct in bench.ct_paths(COARSE) for xray in bench.xrays(ct, bench.count(4, 2))]
    with (table := bench.folder / "cohort.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("ct", "xray"), *((ct, xray.path) for ct, xray in pairs)])
    seconds, _ = run_command("estimate", table, "--out", out := bench.folder / "cohort", *pairs[0][1].options)
    with (out / "summary.csv").open(encoding="utf-8-sig") as file:
        reliable = sum(row["verdict"] == "reliable" for row in csv.DictReader(file))
    task = f"`xraypose estimate`, a cohort of {len(pairs)} images"
    return Row(task, COARSE, BACKENDS[0], seconds, note=f"{reliable} reliable")

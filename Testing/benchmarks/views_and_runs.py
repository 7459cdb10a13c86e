"""Two views solved together, and tracking, on simulated radiographs of held-out CTs. Needs ../shared."""

import argparse
from dataclasses import replace
from time import perf_counter

import numpy as np

from benchmarks.accuracy import HELD_OUT
from benchmarks.inputs import SHARED_DATA, carried_round
from xraypose import Estimator, Radiograph, Simulator, read_ct
from xraypose.estimate.cases import random_cases
from xraypose.geometry.metrics import projected_error, spatial_error
from xraypose.render.simulator_settings import SimulatorSettings


def held_out(count):
    for anatomy, (name, *_) in HELD_OUT.items():
        ct = read_ct(SHARED_DATA / "ct" / f"{name}.nii.gz")
        yield anatomy, Simulator(ct), list(random_cases(ct, count, seed=20))


def two_views():
    errors, rng = [], np.random.default_rng(0)
    for anatomy, simulator, cases in held_out(6):
        estimators = [Estimator(case.ct) for case in cases[:2]]
        for index, case in enumerate(cases):
            other = carried_round(
                case.truth, case.targets.mean(axis=0), rng.uniform(60, 120) * case.truth.rotation[1]
            )
            second = Radiograph(simulator.simulate(other, rng, SimulatorSettings.random(rng)))
            lab_offset = rng.normal(size=3) * 100, rng.normal(size=3) * 60
            calibrations = [carried_round(camera, *lab_offset) for camera in (case.truth, other)]
            result = estimators[index % 2].estimate_together([case.radiograph, second], calibrations)[0]
            errors.append(spatial_error(result.camera, case.truth, case.targets))
            print(f"{anatomy}: {errors[-1]:.2f} mm, {result.verdict}", flush=True)
    print(
        f"Two views, {len(errors)} pairs: "
        f"median 3D error {np.median(errors):.2f} mm, worst {max(errors):.2f} mm"
    )


def tracking():
    rng = np.random.default_rng(0)
    for anatomy, simulator, (_, case) in held_out(2):
        truths = [carried_round(case.truth, case.targets.mean(axis=0), [0.3 * n, 0, n]) for n in range(31)]
        frames = [
            replace(case.radiograph, pixels=simulator.simulate(truth, rng, case.settings)) for truth in truths
        ]
        run = Estimator(case.ct).track(frames)
        next(run)
        start, results = perf_counter(), list(run)
        rate = len(results) / (perf_counter() - start)
        errors = [
            projected_error(r.camera, truth, case.targets)
            for r, truth in zip(results, truths[1:], strict=True)
        ]
        print(
            f"Tracking, {anatomy}: {rate:.1f} frames a second, "
            f"median {np.median(errors):.2f} mm, worst {max(errors):.2f} mm"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (two_views, tracking)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}; default: all")
    for name in parser.parse_args().parts or parts:
        parts[name]()

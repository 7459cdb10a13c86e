"""Two views solved together, and tracking, on simulated radiographs of held-out CTs. Needs ../shared."""

import argparse
from collections import defaultdict
from dataclasses import replace
from time import perf_counter

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.accuracy import HELD_OUT
from benchmarks.inputs import SHARED_DATA, carried_round
from xraypose import Estimator, Radiograph, Simulator, read_ct
from xraypose.estimate.cases import random_cases
from xraypose.geometry.metrics import geodesic_degrees, projected_error, spatial_error
from xraypose.render.simulator_settings import SimulatorSettings
from xraypose.render.tissue_motion import with_tissue_motion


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


def conflicts():
    """Pairs with moved tissue, some with a calibration that is at odds with the pictures."""
    rng, outcomes = np.random.default_rng(1), defaultdict(list)
    for _, still, cases in held_out(4):
        simulator = Simulator(with_tissue_motion(still.ct, 6, rng))
        estimators = [Estimator(case.ct) for case in cases[:2]]
        for index, case in enumerate(cases):
            middle = case.targets.mean(axis=0)
            turn, shift = Rotation.random(2, rng).apply([rng.uniform(3, 20), 0, 0])
            other = carried_round(case.truth, middle, rng.uniform(60, 120) * case.truth.rotation[1])
            truths = case.truth, other
            xrays = [Radiograph(simulator.simulate(t, rng, SimulatorSettings.random(rng))) for t in truths]
            rigs = {
                "Right": truths,
                "Swapped": truths[::-1],
                "One turned by 3 to 20 degrees": (case.truth, carried_round(other, middle, turn)),
                "One shifted by 3 to 20 mm": (case.truth, replace(other, source=other.source + shift)),
            }
            for name, rig in rigs.items():
                results = estimators[index % 2].estimate_together(xrays, rig)
                error = max(
                    max(projected_error(r.camera, t, case.targets), geodesic_degrees(r.rotation, t.rotation))
                    for r, t in zip(results, truths, strict=True)
                )
                outcomes[name].append(error if results[0].verdict == "reliable" else None)
                print(f"{name}: {error:.1f} mm or degrees. {results[0].reason}", flush=True)
    print("| Cameras | Pairs | `reliable` | The worst of those, mm or degrees |\n|---|---|---|---|")
    for name, errors in outcomes.items():
        reliable = [error for error in errors if error is not None]
        print(f"| {name} | {len(errors)} | {len(reliable)} | {max(reliable, default=0):.1f} |")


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
    parts = {part.__name__: part for part in (two_views, conflicts, tracking)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}; default: all")
    for name in parser.parse_args().parts or parts:
        parts[name]()

"""Accuracy and the verdict on simulated radiographs of CTs that nothing was tuned on. Needs ../shared.

./run benchmark accuracy [SUITE...] [--cases N]; each suite's rows are kept, so a run can be taken up again.
"""

import argparse
import csv
import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import chain, pairwise
from multiprocessing import get_context
from time import process_time

import numpy as np

from benchmarks.inputs import CACHE, SHARED_DATA
from xraypose import Estimator, read_ct
from xraypose.estimate.cases import Conditions, random_cases
from xraypose.estimate.evaluation import WRONG_DEGREES, WRONG_MM, score
from xraypose.threads import CORES

# The estimator's constants were chosen on chest_lidc0001, chest_4dlung113, abdomen_crlm1004,
# abdomen_totalseg, head_invesalius, knee_sts013 and the paired data. The weight of bone was also
# tried on other poses of the hip.
HELD_OUT = {
    "chest": ("chest_lidc0314", "chest_cmbcrc01068"),
    "abdomen": ("abdomen_crlm1006", "torso_acrinflt001"),
    "head": ("head_dcmqa_ge",),
    "hip": ("hip_sts020",),
}
HARD = Conditions(motion=6, mirrored=0.5, negative=1 / 3, clutter=0.75)
# Conditions, cases for each anatomy, and the millimetres and degrees that count as right.
SUITES = {
    "standard": (Conditions(), 40, 2),
    "near": (Conditions(source_distance=(0.4, 0.6)), 8, 2),
    "far": (Conditions(source_distance=(0.85, 0.95)), 8, 2),
    "bare": (Conditions(), 8, 2),
    "hard": (HARD, 96, 5),
    "narrow": (replace(HARD, field=(0.5, 0.5)), 32, 5),
}
RESULTS = CACHE / "accuracy"


def run_cases(suite, name, count):
    path = RESULTS / f"{suite}.{name}.{count}.csv"
    if path.exists():
        return path
    estimators, rows = {}, []
    ct = read_ct(SHARED_DATA / "ct" / f"{name}.nii.gz")
    # With one seed for all, every CT would get the same poses and the same clutter.
    seed = 1000 * (1 + list(SUITES).index(suite)) + list(chain(*HELD_OUT.values())).index(name)
    for case in random_cases(ct, count, seed, SUITES[suite][0]):
        if case.kind not in estimators:
            estimators[case.kind] = Estimator(case.ct)
        radiograph = (
            replace(case.radiograph, sdd=None, pixel_spacing=None) if suite == "bare" else case.radiograph
        )
        start = process_time()
        result = estimators[case.kind].estimate(radiograph)
        row = vars(score(case, result, process_time() - start)) | {"confidence": result.confidence}
        rows.append(row | {"within_bars": within_bars(case, result)})
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def within_bars(case, result):
    """The share of the six degrees of freedom whose error is inside its bar."""
    turn = (result.camera.orientation * case.truth.orientation.inv()).as_rotvec(degrees=True)
    shift = (result.camera.camera_from_ras - case.truth.camera_from_ras) @ [*case.targets.mean(axis=0), 1]
    return np.mean(
        np.abs([*turn, *shift[:3]]) <= [*result.uncertainty.degrees, *result.uncertainty.millimetres]
    )


def read_rows(paths):
    rows = [row for path in paths for row in csv.DictReader(path.read_text().splitlines())]
    return np.array(
        [tuple(row.values()) for row in rows],
        [(key, "U20" if key in ("kind", "verdict") else float) for key in rows[0]],
    )


def is_right(rows, limit):
    return (rows["angle"] <= limit) & (rows["projected_error"] <= limit)


def print_row(label, rows, limit):
    right, reliable = is_right(rows, limit), rows["verdict"] == "reliable"
    wrong = (rows["angle"] > WRONG_DEGREES) | (rows["projected_error"] > WRONG_MM)
    medians = " | ".join(
        f"{np.median(rows[key]):.2f}" for key in ("angle", "projected_error", "spatial_error")
    )
    print(
        f"| {label} | {len(rows)} | {right.mean():.1%} | {medians} | {reliable[right].mean():.0%} "
        f"| {(reliable & wrong).sum()} of {reliable.sum()} "
        f"| {rows['within_bars'][right & reliable].mean():.0%} "
        f"| {np.median(rows['seconds']):.1f}, {rows['seconds'].max():.0f} |",
        flush=True,
    )


def print_reliability(rows):
    print("\n| Confidence | Cases | Mean confidence | Within 10 mm and 10 degrees |\n|---|---|---|---|")
    for low, high in pairwise((0, 0.1, 0.3, 0.6, 0.9, 0.99, 1.001)):
        part = rows[(rows["confidence"] >= low) & (rows["confidence"] < high)]
        if len(part):
            right = is_right(part, WRONG_MM).mean()
            print(
                f"| {low} to {min(high, 1)} | {len(part)} | {part['confidence'].mean():.3f} | {right:.1%} |"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}; default: all")
    parser.add_argument("--cases", type=int, help="for each anatomy")
    parser.add_argument("--processes", type=int, default=CORES)
    parser.add_argument("--fresh", action="store_true", help="discard the rows of earlier runs")
    arguments = parser.parse_args()
    RESULTS.mkdir(parents=True, exist_ok=True)
    for path in RESULTS.glob("*.csv") if arguments.fresh else ():
        path.unlink()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    print(
        "| Suite | Cases | Right | Degrees | mm, detector | mm, 3D | Right and `reliable` "
        "| `reliable` but wrong",
        end=" ",
    )
    print("| Inside error bars | CPU s: median, most |\n" + "|---" * 10 + "|")
    everything = []
    with ProcessPoolExecutor(arguments.processes, get_context("spawn")) as pool:
        for suite in arguments.suites or SUITES:
            _, count, limit = SUITES[suite]
            jobs = {
                anatomy: [
                    pool.submit(run_cases, suite, name, (arguments.cases or count) // len(names))
                    for name in names
                ]
                for anatomy, names in HELD_OUT.items()
            }
            by_anatomy = {anatomy: read_rows(job.result() for job in some) for anatomy, some in jobs.items()}
            for anatomy, rows in by_anatomy.items():
                print_row(f"{suite}, {anatomy}", rows, limit)
            everything.append(np.concatenate(list(by_anatomy.values())))
            print_row(f"**{suite}**", everything[-1], limit)
    print_reliability(np.concatenate(everything))


if __name__ == "__main__":
    main()

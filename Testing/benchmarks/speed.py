"""Times all that users wait for, beside Plastimatch, RTK, nanodrr and DiffDRR. Needs Linux or macOS.

Each part's rows replace those of its last run, and the table and the plot are written again as it finishes.
"""

import argparse
import json
import os
import subprocess
import sys
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks.timing.rows import Row, markdown, write_csv

ROOT = Path(__file__).resolve().parents[2]
PARTS = (
    "start",
    "cone",
    "fourier",
    "render",
    "estimate",
    "registration",
    "batches",
    "classifier",
    "in_slicer",
)
_ALL_PARTS = (*PARTS, "gpu")


def run_part(part, arguments):
    from benchmarks.timing.bench import Bench

    rows, bench = [], Bench(arguments.inputs, arguments.quick, arguments.device)
    for row in import_module(f"benchmarks.timing.{part}").measure(bench):
        print(f"  {row.task}; {row.ct or 'no CT'}; {row.program}: {row}", flush=True)
        rows.append(asdict(row))
        (arguments.out / f"{part}.json").write_text(json.dumps(rows))


def start_part(part, arguments, inputs):
    """In a process of its own, so that no part finds another's libraries loaded or threads spinning."""
    python = ROOT / ".venv-slicer" / "bin" / "python" if part == "in_slicer" else sys.executable
    folders = os.pathsep.join(str(ROOT / name) for name in ("Testing", "ViewpointEstimation"))
    command = [python, "-m", "benchmarks.speed", part, "--inputs", inputs, "--out", arguments.out]
    command += ["--device", arguments.device, *["--quick"] * arguments.quick]
    # A limit on threads would hold back some of the programs and not others.
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    return subprocess.call(command, env=environment | {"PYTHONPATH": folders})


def write_results(folder):
    from benchmarks.timing.plot import write_plot

    saved = [path for part in _ALL_PARTS if (path := folder / f"{part}.json").exists()]
    rows = [Row(**fields) for path in saved for fields in json.loads(path.read_text())]
    (folder / "speed.md").write_text(markdown(rows), encoding="utf-8")
    write_csv(folder / "speed.csv", rows)
    write_plot(folder / "speed.png", rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"of {', '.join(_ALL_PARTS)}; default: all but gpu"
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: .benchmark_cache/speed")
    parser.add_argument("--quick", action="store_true", help="few repeats: a check that it runs, not figures")
    parser.add_argument("--device", default="cuda", help="for the gpu part: cuda (the default), mps or cpu")
    parser.add_argument("--inputs", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(_ALL_PARTS):
        parser.error(f"there is no part called {min(unknown)}; choose from {', '.join(_ALL_PARTS)}")
    if arguments.inputs:
        return run_part(*arguments.parts, arguments)
    arguments.out = arguments.out or ROOT / ".benchmark_cache" / ("speed" + "-quick" * arguments.quick)
    arguments.out.mkdir(parents=True, exist_ok=True)
    failed = []
    with TemporaryDirectory() as inputs:
        for part in dict.fromkeys(arguments.parts or PARTS):
            print(part, flush=True)
            start = perf_counter()
            (arguments.out / f"{part}.json").unlink(missing_ok=True)
            failed += [part] * bool(start_part(part, arguments, inputs))
            write_results(arguments.out)
            print(f"{part} took {perf_counter() - start:.0f} s", flush=True)
    print(f"speed.md, speed.csv and speed.png are in {arguments.out}")
    return f"These parts failed: {', '.join(failed)}" if failed else None


if __name__ == "__main__":
    sys.exit(main())

"""Starting up, and reading CTs."""

import numpy as np

import xraypose
from benchmarks.inputs import full_size_ct_path, write_volume
from benchmarks.timing.bench import CHEST, COARSE, LONG, run_command, run_python, timed
from benchmarks.timing.rows import OURS, Row
from dicom_writer import write_series


def measure(bench):
    def median(seconds_of):
        seconds_of()
        return float(np.median([seconds_of() for _ in range(bench.count(3))]))

    def reading(kind, ct_name, path):
        return Row(f"`read_ct`, {kind}", ct_name, OURS, median(lambda: timed(xraypose.read_ct, path)[1]))

    yield Row("`xraypose --help`", "", OURS, median(lambda: run_command("--help")[0]))
    imports = "from xraypose import Estimator, read_ct, read_radiograph"
    yield Row(
        "Starting Python and importing the estimator", "", OURS, median(lambda: run_python("-c", imports)[0])
    )
    yield reading(".nii.gz", COARSE, bench.ct_paths(COARSE)[0])
    yield reading(".nii.gz", CHEST, full_size_ct_path())
    for name in (CHEST, LONG):
        yield reading(".nii", name, bench.ct_paths(name)[0])
    ct = xraypose.read_ct(bench.ct_paths(CHEST)[0])
    write_volume(nrrd := bench.folder / "chest.nrrd", ct)
    yield reading(".nrrd", CHEST, nrrd)
    positions = np.outer(np.arange(len(ct.voxels)), (0, 0, ct.spacing[2]))
    write_series(series := bench.folder / "series", ct.voxels, positions)
    yield reading("DICOM series", CHEST, series)

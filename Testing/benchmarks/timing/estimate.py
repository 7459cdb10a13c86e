"""The whole `estimate` command, and further images in Python."""

from pathlib import Path
from tempfile import mkdtemp

import xraypose
from benchmarks.timing.bench import BACKENDS, CHEST, COARSE, LONG, of_poses, pose_error, run_command, timed
from benchmarks.timing.rows import Row

# X-rays of each CT. Python estimates them all, and the command the first few.
_COUNTS = {COARSE: (3, 1), CHEST: (8, 4), LONG: (4, 1)}


def measure(bench):
    for name, (count, commands) in _COUNTS.items():
        cases = [(path, bench.xrays(path, bench.count(count, 2))) for path in bench.ct_paths(name)]
        for backend in BACKENDS:
            if name == COARSE:  # Compiled code is cached, so only the first run ever waits for it.
                _command(bench, cases[0][0], cases[0][1][0], backend)
            whole, further = [], []
            for path, xrays in cases:
                ct = xraypose.read_ct(path)
                for xray in xrays[: bench.count(commands)]:
                    found, seconds, megabytes = _command(bench, path, xray, backend)
                    whole.append((seconds, pose_error(found, xray.truth, ct), megabytes))
                further += estimates(xraypose.Estimator(ct, backend=backend), xrays)[1:]
            seconds, errors, megabytes = zip(*whole, strict=True)
            yield Row(
                "`xraypose estimate`, one image",
                name,
                backend,
                megabytes=max(megabytes),
                **of_poses(seconds, errors),
            )
            yield Row("Each further image, in Python", name, backend, **of_poses(*zip(*further, strict=True)))


def estimates(estimator, xrays):
    """The seconds and the error of each."""
    found = [timed(estimator.estimate, xray.read()) for xray in xrays]
    return [
        (seconds, pose_error(result.camera, xray.truth, estimator.ct))
        for (result, seconds), xray in zip(found, xrays, strict=True)
    ]


def _command(bench, ct_path, xray, backend):
    out = Path(mkdtemp(dir=bench.folder))
    figures = run_command("estimate", ct_path, xray.path, "--out", out, *xray.options, backend=backend)
    return xraypose.read_result(out / f"{xray.path.stem}.json").camera, *figures

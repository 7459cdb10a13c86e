"""Time and memory from the 512x512x133 CT's file to a written pose. Needs Linux or macOS."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
from PIL import Image

from benchmarks.inputs import full_size_ct_path, views_round_the_body
from xraypose import Estimator, Radiograph, Simulator, read_ct, read_result
from xraypose.geometry.metrics import geodesic_degrees
from xraypose.render.simulator_settings import SimulatorSettings

COMMAND = "import sys; {}from xraypose.cli import main; sys.exit(main())"
HIDE = {"numba": "", "scipy": "sys.modules['numba'] = None; "}


def whole_command(backend, ct_path, xray, camera):
    """Seconds, and peak megabytes."""
    geometry = ["--sdd", str(camera.sdd), "--pixel-spacing", str(camera.pixel_spacing[0])]
    arguments = ["estimate", ct_path, xray, "--out", xray.parent / "out", "--redo", *geometry]
    start = perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-c", COMMAND.format(HIDE[backend]), *arguments], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    seconds, result = perf_counter() - start, read_result(xray.parent / "out" / f"{xray.stem}.json")
    assert status == 0
    assert geodesic_degrees(result.rotation, camera.rotation) < 2
    return seconds, usage.ru_maxrss / 1024 ** (2 if sys.platform == "darwin" else 1)


def main():
    ct_path, rng = full_size_ct_path(), np.random.default_rng(0)
    ct = read_ct(ct_path)
    cameras, simulator = views_round_the_body(ct, 512, 6), Simulator(ct, voxel_size=1)
    images = [simulator.simulate(camera, rng, SimulatorSettings.random(rng)) for camera in cameras]
    del simulator
    print(
        "| Back end | Whole command, s: median, most | Peak MB "
        "| A further image in Python, s: median, most |\n|---|---|---|---|"
    )
    with TemporaryDirectory() as folder:
        xrays = [Path(folder) / f"{n}.png" for n in range(len(images))]
        for image, xray in zip(images, xrays, strict=True):
            Image.fromarray((image * 65535).astype(np.uint16)).save(xray)
        whole_command("numba", ct_path, xrays[0], cameras[0])  # compiles, once ever
        commands = {
            b: np.array([whole_command(b, ct_path, *p) for p in zip(xrays, cameras, strict=True)])
            for b in HIDE
        }
    for backend, runs in commands.items():
        estimator, further = Estimator(ct, backend=backend), []
        for image, camera in zip(images, cameras, strict=True):
            start = perf_counter()
            estimator.estimate(Radiograph(image, camera.pixel_spacing, camera.sdd))
            further.append(perf_counter() - start)
        print(
            f"| {backend} | {np.median(runs[:, 0]):.1f}, {runs[:, 0].max():.1f} | {runs[:, 1].max():.0f} "
            f"| {np.median(further[1:]):.2f}, {max(further[1:]):.2f} |"
        )


if __name__ == "__main__":
    main()

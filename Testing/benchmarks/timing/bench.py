"""What every part works with: the CTs and X-rays, as files that are made once a run, and the clock."""

import os
import subprocess
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter

import numpy as np
from PIL import Image

import xraypose
from benchmarks.inputs import SHARED_DATA, full_size_ct_path, views_round_the_body, write_volume
from xraypose.geometry.metrics import projected_error
from xraypose.geometry.volume import TISSUE_HU
from xraypose.sample import SAMPLE_CT_PATH

BACKENDS = [name for name in ("numba", "scipy") if find_spec(name)]
CHEST, LONG = "512x512x133", "512x512x600"
COARSE = "2 mm" if SHARED_DATA.is_dir() else "Sample"
_COARSE_NAMES = ("chest_lidc0314", "abdomen_crlm1006", "hip_sts020")
_LONG_SLICES = 600
_XRAY_SIDE = 512
_WITHOUT_NUMBA = (
    "import runpy, sys; sys.modules['numba'] = None; runpy.run_module('xraypose', run_name='__main__')"
)
# A child's peak memory starts from its parent's, so a small process stands between.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024))
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Xray:
    path: Path
    truth: xraypose.Camera

    @property
    def options(self):
        return ["--sdd", self.truth.sdd, "--pixel-spacing", self.truth.pixel_spacing[0]]

    def read(self):
        geometry = {"sdd": self.truth.sdd, "pixel_spacing": self.truth.pixel_spacing}
        return xraypose.read_radiograph(self.path).with_geometry(**geometry)


@dataclass(frozen=True)
class Bench:
    folder: Path
    quick: bool
    device: str

    def count(self, usual, least=1):
        return least if self.quick else usual

    def ct_paths(self, name):
        """Those of one kind. The two large ones are uncompressed 16-bit NIfTI."""
        if name == COARSE:
            shared = [SHARED_DATA / "ct" / f"{each}.nii.gz" for each in _COARSE_NAMES]
            return shared[: self.count(len(shared))] if SHARED_DATA.is_dir() else [SAMPLE_CT_PATH]
        if not (path := self.folder / f"{name}.nii").exists():
            ct = xraypose.read_ct(full_size_ct_path())
            write_volume(path, ct if name == CHEST else _in_thin_slices(ct))
        return [path]

    def xrays(self, ct_path, count, clutter=0.5):
        """Realistic radiographs from all round the body."""
        # The long CT is the same chest.
        ct_path = self.ct_paths(CHEST)[0] if ct_path.stem == LONG else ct_path
        ct, folder = xraypose.read_ct(ct_path), self.folder / f"{ct_path.name}-{count}-{clutter}"
        cameras = views_round_the_body(ct, _XRAY_SIDE, count)
        xrays = [Xray(folder / f"{index}.png", camera) for index, camera in enumerate(cameras)]
        if not folder.exists():
            folder.mkdir()
            simulator, rng = xraypose.Simulator(ct, voxel_size=1), np.random.default_rng(0)
            for xray in xrays:
                image = simulator.simulate(xray.truth, rng, xraypose.SimulatorSettings.random(rng, clutter))
                Image.fromarray((image * 65535).astype(np.uint16)).save(xray.path, compress_level=1)
        return xrays


def _in_thin_slices(ct):
    old, step = ct.voxels, (len(ct.voxels) - 1) / (_LONG_SLICES - 1)
    voxels = np.empty((_LONG_SLICES, *old.shape[1:]), np.int16)
    for k, plane in enumerate(voxels):
        below = min(int(k * step), len(old) - 2)
        plane[:] = np.rint(old[below] + np.float32(k * step - below) * (old[below + 1] - old[below]))
    return xraypose.Volume(voxels, ct.ras_from_ijk @ np.diag([1, 1, step, 1]))


def timed(function, *arguments, **keywords):
    """Its value, and the seconds that it took."""
    start = perf_counter()
    return function(*arguments, **keywords), perf_counter() - start


def run_python(*words):
    """The seconds and peak megabytes of a new Python process."""
    # An installed package has its bytecode.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    command = [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, *map(str, words)]
    done = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True)
    return tuple(map(float, done.stdout.split()))


def run_command(*words, backend="numba"):
    """The same for `xraypose`."""
    return run_python(*(("-c", _WITHOUT_NUMBA) if backend == "scipy" else ("-m", "xraypose")), *words)


def pose_error(found, truth, ct):
    """Millimetres on the detector, over the tissue that is in view."""
    tissue = ct.points_above(TISSUE_HU)
    return projected_error(found, truth, tissue[truth.sees(tissue)])


def of_poses(seconds, errors):
    """The fields of a `Row` for several estimates: medians, with the worst in the note."""
    note = f"worst of {len(seconds)}: {max(seconds):.1f} s and {max(errors):.2f} mm"
    medians = {"seconds": float(np.median(seconds)), "error_mm": float(np.median(errors))}
    return medians | {"note": note * (len(seconds) > 1)}

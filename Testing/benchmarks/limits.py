"""Time and peak memory at ten times the usual size, and how soon what is too large is refused.

Each case is one call of the `xraypose` command, in a process of its own. It needs 2 GB of scratch space.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import SimpleITK as sitk
from PIL import Image

import xraypose
from benchmarks.inputs import full_size_ct_path
from dicom_writer import dicom, write_dicom
from xraypose.sample import SAMPLE_CT_PATH

SDD, FIELD = 1100, 430
# With --bookkeeping, the first image's result stands for every later one, which leaves all but the search.
ONE_SEARCH = """
import sys, xraypose
from xraypose.cli import main
real, found = xraypose.Estimator.estimate, []
xraypose.Estimator.estimate = lambda *a, **k: (found or found.append(real(*a, **k)) or found)[0]
sys.exit(main(sys.argv[1:]))
"""


def measure(title, *words, program=("-m", "xraypose"), status=0):
    start, peak = time.perf_counter(), 0
    command = [sys.executable, *program, *map(str, words)]
    process = psutil.Popen(
        command, stdout=subprocess.DEVNULL, stderr=None if status == 0 else subprocess.DEVNULL
    )
    while process.poll() is None:
        try:
            peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children())))
        except psutil.NoSuchProcess:
            break
        time.sleep(0.01)
    assert process.wait() == status, title
    print(f"| {title} | {time.perf_counter() - start:.1f} s | {peak / 1e9:.2f} GB |", flush=True)


def film(ct, side):
    spacing = (FIELD / 400,) * 2
    camera = xraypose.Camera.from_c_arm(
        160, 10, isocentre=ct.centre, sod=850, sdd=SDD, image_size=(400, 400), pixel_spacing=spacing
    )
    pixels = xraypose.Simulator(ct).simulate(camera, np.random.default_rng(0))
    return (np.array(Image.fromarray(pixels).resize((side, side))).clip(0, 1) * 4095).astype(np.uint16)


def write_film(path, pixels):
    return write_dicom(
        path, pixels, ImagerPixelSpacing=[FIELD / pixels.shape[-1]] * 2, DistanceSourceToDetector=SDD
    )


def large_cts(folder, arguments):
    image = sitk.Cast(sitk.ReadImage(arguments.ct or full_size_ct_path()), sitk.sitkInt16)
    path = folder / "ct.nii"
    for slices in (133, 1330, 2000):
        voxels = sitk.GetArrayFromImage(image)
        finer = sitk.GetImageFromArray(voxels[np.arange(slices) * len(voxels) // slices])
        finer.SetSpacing(np.multiply(image.GetSpacing(), (1, 1, len(voxels) / slices)))
        finer.SetDirection(image.GetDirection())
        sitk.WriteImage(finer, path)
        del finer
        if slices == 133:
            xray = write_film(folder / "film.dcm", film(xraypose.read_ct(path), 1024))
        measure(f"CT of 512 x 512 x {slices}", "estimate", path, xray, "--out", folder / "out")
        if slices == 1330:
            measure("A 2048-pixel DRR of it", "render", path, "--size", 2048, "--out", folder / "drr.nrrd")


def large_film(folder, arguments):
    xray = write_film(folder / "large.dcm", film(xraypose.read_ct(SAMPLE_CT_PATH), 5000))
    measure("Film of 5000 x 5000", "estimate", SAMPLE_CT_PATH, xray, "--out", folder / "out")


def many_images(folder, arguments):
    pixels = film(xraypose.read_ct(SAMPLE_CT_PATH), 256)
    options = {"program": ("-c", ONE_SEARCH)} if arguments.bookkeeping else {}
    workers = ["--workers", 1] * arguments.bookkeeping
    for count in (100, 1000):
        for index in range(count):
            write_film(folder / f"in{count}" / f"{index}.dcm", pixels)
        call = ("estimate", SAMPLE_CT_PATH, folder / f"in{count}", "--out", folder / f"out{count}", *workers)
        measure(f"{count} images", *call, **options)
    measure("The same call again, with nothing left to do", *call, **options)
    run = write_film(folder / "run.dcm", np.stack([pixels] * 1000))
    measure(
        "Run of 1000 frames", "estimate", SAMPLE_CT_PATH, run, "--out", folder / "run", *workers, **options
    )


def refusals(folder, arguments):
    header = "NRRD0004\ntype: short\ndimension: 3\nsizes: 2048 2048 2048\nencoding: raw\nendian: little\n\n"
    (folder / "huge.nrrd").write_text(header)
    xray = write_film(folder / "small.dcm", np.eye(16, dtype=np.uint16))
    measure("Refusing a CT of 2048 cubed", "estimate", folder / "huge.nrrd", xray, "--out", folder, status=1)
    for title, tags in {
        "a 60,000-pixel film": {"Rows": 60000},
        "100,000 frames": {"NumberOfFrames": 10**5},
    }.items():
        dicom(np.eye(16, dtype=np.uint16), **tags).save_as(xray, enforce_file_format=True)
        measure(f"Refusing {title}", "estimate", SAMPLE_CT_PATH, xray, "--out", folder, status=1)


if __name__ == "__main__":
    cases = {case.__name__: case for case in (refusals, large_cts, large_film, many_images)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=cases, action="append")
    parser.add_argument("--ct", type=Path, help="a CT of 512 x 512 x 133 to use instead of downloading one")
    parser.add_argument("--bookkeeping", action="store_true", help="search only the first of many images")
    given = parser.parse_args()
    print("| Case | Time | Peak memory |\n|---|---|---|")
    for name in given.only or cases:
        with TemporaryDirectory() as scratch:
            cases[name](Path(scratch), given)

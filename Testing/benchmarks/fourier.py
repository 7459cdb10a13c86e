"""Error and time of Fourier rendering for each choice. From Testing: `python -m benchmarks.fourier`."""

import argparse
import tracemalloc
from functools import partial
from time import perf_counter

import numpy as np

from benchmarks.inputs import full_size_ct_path, views_round_the_body
from exact_rays import rms_of_peak
from xraypose import Camera, FourierRenderer, read_ct
from xraypose.render.additive import AdditiveRenderer
from xraypose.render.fourier import INTERPOLATIONS
from xraypose.threads import CORES


def measure(name, padding, make_renderer, cameras, references):
    """Print a row; give the renderer's images."""
    tracemalloc.start()
    start = perf_counter()
    renderer = make_renderer()
    set_up, megabytes = perf_counter() - start, tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    images, seconds = [], []
    for camera in cameras:
        start = perf_counter()
        images.append(renderer.render(camera))
        seconds.append(perf_counter() - start)
    errors = [100 * rms_of_peak(*pair) for pair in zip(images, references or images, strict=True)]
    times = f"{set_up:.2f} | {megabytes:.0f} | {1000 * np.median(seconds[1:]):.2f} | {1000 * seconds[0]:.2f}"
    print(f"| {name} | {padding} | {times} | {np.mean(errors[1:]):.2f} | {errors[0]:.2f} |", flush=True)
    return images


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ct", nargs="?", metavar="CT", help="instead of the full-size chest")
    parser.add_argument("--pixels", type=int, default=256)
    parser.add_argument("--views", type=int, default=12)
    parser.add_argument("--voxel-size", type=float, default=1.5, help="in mm, for all rows but the defaults'")
    arguments = parser.parse_args()
    ct = read_ct(arguments.ct or full_size_ct_path())
    cameras = views_round_the_body(ct, arguments.pixels, arguments.views)
    detector = {"image_size": cameras[0].image_size, "pixel_spacing": cameras[0].pixel_spacing}
    cameras.insert(0, Camera.from_view("AP", isocentre=ct.centre, **detector))
    print(f"{CORES} cores; {arguments.views} oblique views and one AP, of {arguments.pixels} pixels.")
    print("Errors are RMS against additive projection, in % of the peak.\n")
    print("| Method | Padding | Set-up, s | Peak MB | Oblique, ms | AP, ms | Oblique error | AP error |")
    print("|---|---|---|---|---|---|---|---|")
    references = measure("additive", "-", lambda: AdditiveRenderer(ct), cameras, None)
    measure("defaults", "-", lambda: FourierRenderer(ct), cameras, references)
    for name in INTERPOLATIONS:
        for padding in (1, 1.5, 2):
            make = partial(FourierRenderer, ct, name, padding, voxel_size=arguments.voxel_size)
            measure(name, padding, make, cameras, references)


if __name__ == "__main__":
    main()

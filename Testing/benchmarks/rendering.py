"""Time and error of a cone-beam view, beside Plastimatch. From Testing: `python -m benchmarks.rendering`."""

import argparse
from importlib.util import find_spec
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

import plastimatch_peer
from benchmarks.inputs import full_size_ct_path, views_round_the_body
from exact_rays import exact_projection, rms_of_peak
from xraypose import Renderer, read_ct
from xraypose.render.attenuation import attenuation
from xraypose.sample import sample_ct
from xraypose.threads import CORES

CHECKED_RAYS_ACROSS = 50


def timed(renderer):
    def render(camera):
        start = perf_counter()
        return renderer.render(camera), perf_counter() - start

    return render


def compare(ct_name, ct, renderers, pixels, view_count):
    cameras, stride = views_round_the_body(ct, pixels, view_count, seed=pixels), pixels // CHECKED_RAYS_ACROSS
    mu = attenuation(ct.voxels)
    exact = [exact_projection(mu, ct.ras_from_ijk, c.projection, c.image_size, stride) for c in cameras]
    peer_ms = None
    for name, render in renderers.items():
        # Other poses first, so that compiling and the copies made once for a CT are not counted.
        for camera in views_round_the_body(ct, pixels, 4):
            render(camera)
        images, seconds = zip(*map(render, cameras), strict=True)
        error = max(rms_of_peak(image[::stride, ::stride], e) for image, e in zip(images, exact, strict=True))
        ms = 1000 * np.mean(seconds)
        peer_ms = ms if name == "Plastimatch" else peer_ms
        speed = f"{peer_ms / ms:.1f}" if peer_ms else "-"
        print(f"| {ct_name} | {pixels} | {name} | {ms:.1f} | {speed} | {100 * error:.2f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cts", nargs="*", metavar="CT", help="instead of the full-size chest and the sample")
    parser.add_argument("--views", type=int, default=12)
    arguments = parser.parse_args()
    cts = [read_ct(path) for path in arguments.cts] or [read_ct(full_size_ct_path()), sample_ct()]
    print(f"{CORES} cores; the mean of {arguments.views} views.")
    if not plastimatch_peer.INSTALLED:
        print("Plastimatch is not installed, so there is nothing to compare with.")
    print("\n| CT | Pixels | Renderer | ms a view | Times Plastimatch's speed | Worst RMS error, % of peak |")
    print("|---|---|---|---|---|---|")
    for ct in cts:
        with TemporaryDirectory() as folder:
            renderers = {}
            if plastimatch_peer.INSTALLED:
                renderers["Plastimatch"] = plastimatch_peer.Plastimatch(ct, folder).render
            for backend in filter(find_spec, ("numba", "scipy")):
                renderers[backend] = timed(Renderer(ct, backend=backend))
            for pixels in (200, 512):
                compare("x".join(map(str, ct.size)), ct, renderers, pixels, arguments.views)


if __name__ == "__main__":
    main()

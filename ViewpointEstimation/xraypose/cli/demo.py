"""`xraypose demo`."""

import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path
from time import perf_counter
from typing import Any

from xraypose.cli.console import progress_bar, say

HELP: dict[str, Any] = {
    "help": "estimate a pose on the sample CT, and show how far it is from the truth",
    "description": "Simulate an X-ray of the real chest CT that comes with xraypose, find its pose with no "
    "starting guess, and compare that with the true pose.",
}
_FOLDER = "xraypose-demo"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help=f"the folder for the result (default: {_FOLDER}, or a temporary one if that cannot be written)",
    )


def run(arguments: Namespace) -> int:
    from xraypose.estimate.cohort.solver import overlay_of
    from xraypose.estimate.estimator import Estimator
    from xraypose.geometry import metrics
    from xraypose.geometry.volume import TISSUE_HU
    from xraypose.io.overlay import png_of, pose_in_words
    from xraypose.io.result_folder import ResultFolder
    from xraypose.sample import sample_pair

    folder = ResultFolder(arguments.out or _writable_folder())
    say("Simulating an X-ray of the sample chest CT (LIDC-IDRI-0001, CC BY 3.0), then finding its pose.")
    ct, radiograph, truth = sample_pair()
    start = perf_counter()
    estimator = Estimator(ct)
    with progress_bar() as progress:
        result = estimator.estimate(radiograph, progress)
    seconds = perf_counter() - start
    files = folder.write("sample", result, png_of(overlay_of(estimator, radiograph, result)), image="sample")
    folder.write_summary()

    body = ct.points_above(TISSUE_HU)
    body = body[truth.sees(body)]
    say(
        f"Verdict  {result.verdict} (confidence {result.confidence:.2f}), in {seconds:.1f} s\n"
        f"Pose     {pose_in_words(result)}\n"
        f"Error    {metrics.geodesic_degrees(result.rotation, truth.rotation):.2f} degrees, "
        f"{metrics.projected_error(result.camera, truth, body):.2f} mm on the detector, "
        f"{metrics.spatial_error(result.camera, truth, body):.2f} mm in 3D\n"
        f"Picture  {files.overlay.absolute()}"
    )
    return 0


def _writable_folder() -> Path:
    try:
        Path(_FOLDER).mkdir(exist_ok=True)
        tempfile.TemporaryFile(dir=_FOLDER).close()
    except OSError:
        return Path(tempfile.mkdtemp(prefix=f"{_FOLDER}-"))
    return Path(_FOLDER)

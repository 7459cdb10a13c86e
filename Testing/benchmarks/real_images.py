"""The estimator on real images: localizers, biplane frames, and other people's films. Needs ../shared."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import wrist
from benchmarks.inputs import SHARED_DATA
from localizers import localizers
from xraypose import Estimator, read_ct, read_radiograph
from xraypose.geometry.metrics import geodesic_degrees, projected_error
from xraypose.geometry.volume import TISSUE_HU

STRANGERS = ("chest_lidc0314", "chest_cmbcrc01068", "chest_radiogenomics_r01001", "chest_lung1_001")


def scouts():
    print("| Localizer | Degrees | mm | Verdict | CPU s |\n|---|---|---|---|---|")
    with TemporaryDirectory() as scratch:
        for localizer in localizers(SHARED_DATA / "paired", Path(scratch)):
            ct, truth, start = read_ct(localizer.ct_path), localizer.truth, process_time()
            result = Estimator(ct).estimate(read_radiograph(localizer.path))
            points = ct.points_above(TISSUE_HU)
            degrees = geodesic_degrees(result.rotation, truth.rotation)
            millimetres = projected_error(result.camera, truth, points[truth.sees(points)])
            print(
                f"| {localizer.name} | {degrees:.2f} | {millimetres:.2f} "
                f"| {result.verdict} | {process_time() - start:.1f} |"
            )


def biplane():
    folder = SHARED_DATA / "paired" / "wrist_autoscoper"
    estimator, cameras = Estimator(wrist.radius(folder)), wrist.cameras(folder)
    print(
        "| Frame | Between the cameras | Each from the joint pose "
        "| Verdicts: 1, 2, both | CPU s |\n|---|---|---|---|---|"
    )
    for frame in wrist.FRAMES:
        radiographs, start = wrist.radiographs(folder, frame), process_time()
        results = [
            estimator.estimate_together([r], [c])[0] for r, c in zip(radiographs, cameras, strict=True)
        ]
        results.append(estimator.estimate_together(radiographs, cameras)[0])
        first, second, both = (
            wrist.lab_from_bone(r, c)[:3, :3] for r, c in zip(results, [*cameras, cameras[0]], strict=True)
        )
        print(
            f"| {frame} | {geodesic_degrees(first, second):.2f} | {geodesic_degrees(first, both):.2f}, "
            f"{geodesic_degrees(second, both):.2f} | {', '.join(r.verdict for r in results)} "
            f"| {process_time() - start:.0f} |",
            flush=True,
        )


def strangers():
    """Each film against the chest CT of someone else."""
    films, verdicts = sorted((SHARED_DATA / "xray").glob("*.jpg")), []
    for index, name in enumerate(STRANGERS):
        estimator = Estimator(read_ct(SHARED_DATA / "ct" / f"{name}.nii.gz"))
        for film in films[index :: len(STRANGERS)]:
            start, result = process_time(), estimator.estimate(read_radiograph(film))
            verdicts.append(result.verdict)
            print(
                f"{name} {film.name}: {result.verdict}, {result.confidence:.3f}, "
                f"{process_time() - start:.0f} s",
                flush=True,
            )
    print({verdict: verdicts.count(verdict) for verdict in ("reliable", "ambiguous", "failed")})


if __name__ == "__main__":
    parts = {part.__name__: part for part in (scouts, biplane, strangers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}; default: all")
    for name in parser.parse_args().parts or parts:
        parts[name]()

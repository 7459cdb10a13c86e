"""From the contest's finalists to results."""

from collections.abc import Sequence
from dataclasses import replace

from xraypose.estimate.seeker import Finding
from xraypose.estimate.target import Target
from xraypose.estimate.verdict import error_bars
from xraypose.geometry.camera import Camera
from xraypose.io.result import Alternative, Result, Uncertainty


def results_of(targets: Sequence[Target], finding: Finding) -> list[Result]:
    """A result for each X-ray, from the first finalist."""
    (chosen, evidence), *rivals = finding.finalists
    judgement = finding.judgement
    results = []
    for index, target in enumerate(targets):
        camera = _as_calibrated(chosen.cameras[index], target)
        fitted = "sdd" if target.radiograph.sdd is None else "pixel_spacing"
        estimated = (fitted,) if target.focal_length_is_open else ()
        assumed = target.radiograph.assumed | {name: getattr(camera, name) for name in estimated}
        bars = error_bars(evidence, camera.rotation @ chosen.camera.rotation.T)
        alternatives = (
            Alternative(_as_calibrated(c.cameras[index], target), e.correlation) for c, e in rivals
        )
        results.append(
            Result(
                camera,
                judgement.verdict,
                judgement.reason,
                judgement.confidence,
                evidence.correlation,
                chosen.polarities[index] < 0,
                tuple(alternatives),
                assumed,
                estimated,
                Uncertainty(tuple(bars[:3].tolist()), tuple(bars[3:].tolist())),
            )
        )
    return results


def _as_calibrated(camera: Camera, target: Target) -> Camera:
    """An estimated focal length changes the distance, unless that is known; then it changes the spacing."""
    sdd = target.radiograph.sdd
    scale = sdd / camera.sdd if sdd is not None and target.focal_length_is_open else 1.0
    dx, dy = target.camera.pixel_spacing
    return replace(camera, pixel_spacing=(dx * scale, dy * scale))

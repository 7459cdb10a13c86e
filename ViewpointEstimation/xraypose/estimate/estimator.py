"""The pose of an X-ray from a CT: propose, refine, judge."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from xraypose.estimate.candidate import Candidate, distinct
from xraypose.estimate.plan import sweeps
from xraypose.estimate.refine import Stage, refine
from xraypose.estimate.search import Search
from xraypose.estimate.structure import Structure
from xraypose.estimate.target import Target
from xraypose.estimate.verdict import judge
from xraypose.geometry.camera import Camera
from xraypose.geometry.volume import Volume
from xraypose.io.radiograph import Radiograph
from xraypose.io.result import Alternative, Result
from xraypose.render.cone import Renderer
from xraypose.threads import Progress, run_with_progress

_SIFT = Stage(pixels=30, steps=3, tolerance=0.1, weighs_agreement=False)
_SETTLE = Stage(pixels=44, steps=6, tolerance=0.05, weighs_agreement=False)
_COMPARE = Stage(pixels=80, steps=8, tolerance=0.03, weighs_agreement=True)
_POLISH = Stage(pixels=200, steps=8, tolerance=0.01, weighs_agreement=True)


class Estimator:
    def __init__(self, ct: Volume, *, backend: str | None = None) -> None:
        self.ct = ct
        self.renderer = Renderer(ct, backend=backend)
        self._structure = Structure(ct, self.renderer.backend)
        self._search = Search(self._structure)

    def estimate(self, radiograph: Radiograph, progress: Progress | None = None) -> Result:
        return run_with_progress(lambda report: self._solve(radiograph, report), progress)

    def refine(self, radiograph: Radiograph, start: Camera, progress: Progress | None = None) -> Result:
        return run_with_progress(lambda report: self._solve(radiograph, report, start), progress)

    def _solve(self, radiograph, report, start=None):
        target = Target(radiograph)
        structure = self._structure
        self.trace = []
        free = radiograph.sdd is None or radiograph.pixel_spacing is None

        def run(cands, stage):
            c = max(cands, key=lambda c: c.score).camera
            mag = c.sdd / max(c.depth(structure.centre), structure.radius)
            px = structure.nearest_voxel_size(
                max(min(target.width / mag, structure.width) / stage.pixels, structure.finest_voxel)
            )
            out = refine(
                structure,
                target.level(px * mag),
                cands,
                replace(stage, frees_focal_length=free and stage.weighs_agreement),
                lambda d: report(0.5, "Refining"),
            )
            self.trace.append((stage.pixels, sorted(out, key=lambda c: -c.score)))
            return out

        def best(cands, n):
            return distinct(cands, n, structure.centre, 6, 8)

        finalists = []
        for sweep in sweeps(radiograph, target.width, structure.width):
            found = self._search.propose(target, sweep, lambda d: report(0.2, "Searching"))
            self.trace.append((0, found))
            found = best(run(found, _SIFT), sweep.keep // 5)
            found = best(run(found, _SETTLE), 4)
            if radiograph.mirrored is None:
                found += run(
                    [
                        replace(c.mirror_twin(structure.centre_in_view(c.camera)), score=c.score)
                        for c in found[:2]
                    ],
                    _SETTLE,
                )
            finalists = best(run(found + finalists, _COMPARE), 5)
            judgement = judge(finalists[0], finalists[1:])
            if judgement.verdict == "reliable":
                break
        self.finalists = finalists
        (winner,) = run(finalists[:1], _POLISH)
        return Result(
            winner.camera,
            judgement.verdict,
            judgement.reason,
            judgement.confidence,
            winner.score,
            winner.polarity < 0,
            tuple(Alternative(c.camera, c.score) for c in finalists[1:]),
            radiograph.assumed,
        )

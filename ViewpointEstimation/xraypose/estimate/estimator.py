"""The pose of an X-ray from a CT: propose, refine, judge."""

import numpy as np

from xraypose.estimate.candidate import distinct
from xraypose.estimate.contest import Contest
from xraypose.estimate.plan import sweeps
from xraypose.estimate.search import Search
from xraypose.estimate.structure import Structure
from xraypose.geometry.camera import Camera
from xraypose.geometry.volume import Volume
from xraypose.io.radiograph import Radiograph
from xraypose.io.result import Alternative, Result
from xraypose.render.cone import Renderer
from xraypose.threads import Progress, run_with_progress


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
        tick = lambda: report(0.5, "Searching")
        contest = Contest(self._structure, radiograph, tick)
        self.log = []
        self.trace = contest.trace
        seen = None
        for sweep in sweeps(radiograph, contest.target.width, self._structure.width):
            contest.enter(self._search.propose(contest.target, sweep, tick), sweep.views.pixels)
            for again in (0, 1):
                f = contest.finalists
                w = sorted(
                    contest.weigh(f[:2] + [c for c in f[2:4] if c.score > 0.7 * f[0].score]),
                    key=lambda p: -p[0].score,
                )
                keep = distinct([c for c, _ in w], 9, self._structure.centre)
                w = [p for p in w if any(p[0] is k for k in keep)]
                (b, e), rest = w[0], w[1:]
                lead = min((e.lead_over(r) for _, r in rest), default=9)
                rs = max((c.score for c, _ in rest), default=0)
                rt = max((r.texture for _, r in rest), default=0)
                sd = np.sqrt(np.diag(e.covariance))
                self.log.append(
                    (b, b.score, rs, e.texture, rt, e.significance, lead, np.degrees(sd[:3].max()))
                )
                good = e.significance > 6.5 and lead > 4 and e.texture > 0.25 and rs < 0.8 * b.score
                if good or again or (seen is not None and abs(seen - b.score) < 0.02):
                    break
                contest.challenge()
            seen = b.score
            if good:
                break
        winner = contest.polish(b)
        return Result(
            winner.camera,
            "reliable" if good else "ambiguous",
            "",
            0.5,
            winner.score,
            winner.polarity < 0,
            tuple(Alternative(c.camera, c.score) for c, _ in rest),
            radiograph.assumed,
        )

"""The Slicer module, in the test host, with only Slicer's packages. It needs Xvfb."""

from time import perf_counter

import numpy as np
import slicer

from benchmarks.timing.bench import CHEST, of_poses, pose_error, timed
from benchmarks.timing.rows import Row
from slicer_host import user
from slicer_host.application import Host
from slicer_host.display import start_display
from slicer_host.scene import no_swallowed_errors

_DEGREES_A_FRAME = 1.5


def measure(bench):
    start_display()
    host = Host()
    yield Row("Slicer: the module's share of its start", "", "scipy", host.startup_seconds)
    with no_swallowed_errors():
        widget, seconds = timed(host.open_module)
        yield Row("Slicer: opening the module", "", "scipy", seconds)
        # Xvfb draws the views in software, which is no measure of a graphics card.
        host.layout_area.hide()
        (path,), logic = bench.ct_paths(CHEST), widget.panel.logic
        yield Row("Slicer: loading the CT", CHEST, "scipy", timed(logic.loadCt, path)[1])
        yield from _estimating(logic, bench.xrays(path, bench.count(8, 2))[:4])
        slicer.mrmlScene.Clear()
        logic.loadCt(path)
        yield from _dragging(host, widget.panel, bench.count(240, 20))
        yield _self_test(logic)


def _estimating(logic, xrays):
    figures = []
    for xray in xrays:
        node = logic.radiographs.add(xray.read(), xray.path.stem)
        result, seconds = timed(logic.estimate, radiograph=node)
        figures.append((seconds, pose_error(result.camera, xray.truth, logic.pose.ct)))
    yield Row("Slicer: the first image", CHEST, "scipy", figures[0][0], error_mm=figures[0][1])
    yield Row("Slicer: each further image", CHEST, "scipy", **of_poses(*zip(*figures[1:], strict=True)))


def _dragging(host, panel, frames):
    logic = panel.logic
    logic.parameters.livePixels = 256
    user.unfold(panel.live)
    user.click(panel.live.liveBox)
    host.layout_area.hide()
    for method, title in (("cone", "cone-beam"), ("fourier", "Fourier")):
        logic.parameters.method = method
        user.wait()
        seconds = _frame_times(host, logic, frames)
        note = f"95th percentile {1000 * np.percentile(seconds, 95):.1f} ms"
        yield Row(
            f"Slicer: a frame of a {title} drag, 256 px", CHEST, "scipy", float(np.mean(seconds)), note=note
        )
    logic.stopLive()


def _frame_times(host, logic, frames):
    """Seconds from each move of the view's camera to the DRR node's new pixels, all round the body."""
    from ViewpointEstimationLib.logic.Layout import viewCamera

    drr, updates, times = logic.outputs["liveDrr"], [], []
    tag = drr.AddObserver(drr.ImageDataModifiedEvent, lambda *_: updates.append(perf_counter()))
    for frame in range(frames):
        updates.clear()
        start = perf_counter()
        viewCamera().GetCamera().Azimuth(_DEGREES_A_FRAME)
        viewCamera().GetCamera().Elevation(0.4 * np.cos(frame / 40))
        while not updates:
            host.app.processEvents()
        # The clock runs on to the end of the module's work, panel included, not just to the new pixels.
        host.app.processEvents()
        times.append(perf_counter() - start)
    drr.RemoveObserver(tag)
    return times


def _self_test(logic):
    from ViewpointEstimationLib.SelfTest import landmarkErrors

    figures = []
    for mirrored in (False, True):
        slicer.mrmlScene.Clear()
        figures.append(timed(landmarkErrors, logic, mirrored=mirrored))
    errors, seconds = zip(*figures, strict=True)
    note = f"landmarks through the output nodes within {np.max(errors):.2f} px, mirrored or not"
    return Row(
        "Slicer: loading the sample and estimating it", "Sample", "scipy", float(np.mean(seconds)), note=note
    )

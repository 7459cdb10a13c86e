"""The Slicer module's figures, in the test host: `./run benchmark slicer_module`. It needs Xvfb."""

from time import perf_counter

import numpy as np
import slicer

from benchmarks.inputs import full_size_ct_path
from slicer_host import user
from slicer_host.application import Host
from slicer_host.display import start_display
from slicer_host.scene import no_swallowed_errors

FRAMES = 240
DEGREES_A_FRAME = 1.5


def frame_times(host, logic):
    """Seconds from each move of the view's camera to the DRR node's new pixels, all round the body."""
    from ViewpointEstimationLib.logic.Layout import viewCamera

    drr, updates, times = logic.outputs["liveDrr"], [], []
    tag = drr.AddObserver(drr.ImageDataModifiedEvent, lambda *_: updates.append(perf_counter()))
    for frame in range(FRAMES):
        updates.clear()
        start = perf_counter()
        viewCamera().GetCamera().Azimuth(DEGREES_A_FRAME)
        viewCamera().GetCamera().Elevation(0.4 * np.cos(frame / 40))
        while not updates:
            host.app.processEvents()
        # The clock runs on to the end of the module's work, panel included, not just to the new pixels.
        host.app.processEvents()
        times.append(perf_counter() - start)
    drr.RemoveObserver(tag)
    return np.array(times)


def report_drag(host, panel):
    logic = panel.logic
    logic.loadCt(full_size_ct_path())
    logic.parameters.livePixels = 256
    user.unfold(panel.live)
    user.click(panel.live.liveBox)
    # Xvfb draws the views in software, which is no measure of a graphics card.
    host.layout_area.hide()
    for method in ("cone", "fourier"):
        logic.parameters.method = method
        user.wait()
        times = 1000 * frame_times(host, logic)
        print(
            f"{method:8} 256 px drag, 512x512x133 CT: {1000 / times.mean():.0f} frames a second "
            f"(median {np.median(times):.1f} ms, 95th percentile {np.percentile(times, 95):.1f} ms)"
        )
    logic.stopLive()


def report_landmarks(logic):
    from ViewpointEstimationLib.SelfTest import landmarkErrors

    for mirrored in (False, True):
        slicer.mrmlScene.Clear()
        errors = landmarkErrors(logic, mirrored=mirrored)
        print(
            f"{len(errors)} landmarks through the output nodes, {mirrored=}: "
            f"mean {errors.mean():.2f} px, worst {errors.max():.2f} px"
        )


if __name__ == "__main__":
    start_display()
    host = Host()
    print(f"The module's share of Slicer's start: {1000 * host.startup_seconds:.1f} ms")
    with no_swallowed_errors():
        panel = host.open_module().panel
        report_drag(host, panel)
        report_landmarks(panel.logic)

"""The icons, and screenshots of the test host. docs/slicer.md has the command."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from slicer_host import MODULE_FOLDER, user
from slicer_host.application import Host
from slicer_host.display import start_display
from slicer_host.scene import no_swallowed_errors
from xraypose.io.overlay import windowed
from xraypose.sample import sample_pair

RESOURCES = Path(__file__).resolve().parents[2] / "Resources"
MODULE_ICONS = MODULE_FOLDER / "Resources" / "Icons"


def draw_icons():
    """A source, its beam, a bone in it, and the bone's shadow on the detector."""
    icon = Image.new("RGBA", (512, 512))
    draw = ImageDraw.Draw(icon, "RGBA")
    draw.rounded_rectangle((0, 0, 511, 511), 90, "#1d2b45")
    draw.polygon([(70, 256), (350, 95), (350, 417)], "#8a7a3d")
    draw.polygon([(350, 95), (462, 50), (462, 462), (350, 417)], "#4d6a99", "#dce6f5", 10)
    for x, half, radius, colour in ((245, 52, 22, "#fff8e6"), (406, 95, 22, "#dce6f5")):
        draw.line((x, 256 - half, x, 256 + half), colour, round(1.4 * radius))
        for dx, dy in np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)]) * (0.7 * radius, half):
            draw.circle((x + dx, 256 + dy), radius, colour)
    draw.circle((70, 256), 30, "#ffd94d")
    icon = icon.resize((128, 128), Image.Resampling.LANCZOS)
    icon.save(RESOURCES / "Icons" / "XRayViewpoint.png")
    icon.save(MODULE_ICONS / "ViewpointEstimation.png")

    thumbnail = Image.fromarray(windowed(sample_pair()[1].pixels))
    thumbnail.thumbnail((200, 200))
    thumbnail.save(MODULE_ICONS / "ViewpointEstimationSample.png", optimize=True)


def take_screenshots():
    start_display()
    host = Host()
    panel, view = host.open_module().panel, host.layout_area.views["1"]
    view.logic.GetViewNode().SetBoxVisible(False)
    view.logic.GetViewNode().SetAxisLabelsVisible(False)

    def shoot(name):
        path = RESOURCES / "Screenshots" / f"{name}.png"
        user.screenshot(host, path)
        Image.open(path).convert("RGB").save(path, optimize=True)

    user.unfold(panel.load)
    user.click(panel.load.sampleButton)
    panel.load.box.collapsed = True
    user.unfold(panel.geometry)
    user.click(panel.estimateButton)
    shoot("estimate")

    panel.geometry.box.collapsed = panel.result.box.collapsed = True
    user.unfold(panel.live)
    user.click(panel.live.liveBox)
    user.choose(panel.live.followsBox, "The C-arm's handles")
    user.click(panel.live.viewButtons["AP"])
    shoot("live-drr")


if __name__ == "__main__":
    draw_icons()
    with no_swallowed_errors():
        take_screenshots()

"""The icons, and screenshots of the test host. docs/slicer.md has the command."""

import os
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from slicer_host import MODULE_FOLDER, MODULE_FOLDERS, user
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

    icon = icon.resize((512, 512))
    draw = ImageDraw.Draw(icon)
    draw.rounded_rectangle((0, 0, 511, 511), 90, "#1d2b45")
    draw.line([(80, 70), (80, 430), (450, 430)], "#dce6f5", 16, "curve")
    curve = [(120 + 10 * step, 380 - 290 * np.exp(-step / 8)) for step in range(31)]
    draw.line(curve, "#ffd94d", 28, "curve")
    draw.circle((350, 170), 90, "#4d6a99", "#dce6f5", 10)
    draw.circle((325, 145), 26, "#ffd94d")
    icon.resize((128, 128), Image.Resampling.LANCZOS).save(
        MODULE_FOLDERS[1] / "Resources/Icons/ViewpointTraining.png"
    )

    thumbnail = Image.fromarray(windowed(sample_pair()[1].pixels))
    thumbnail.thumbnail((200, 200))
    thumbnail.save(MODULE_ICONS / "ViewpointEstimationSample.png", optimize=True)


def shoot(host, name, box=None):
    path = RESOURCES / "Screenshots" / f"{name}.png"
    user.screenshot(host, path)
    Image.open(path).convert("RGB").crop(box).save(path, optimize=True)


def shoot_estimation(host):
    panel, view = host.open_module().panel, host.layout_area.views["1"]
    view.logic.GetViewNode().SetBoxVisible(False)
    view.logic.GetViewNode().SetAxisLabelsVisible(False)

    user.unfold(panel.load)
    user.click(panel.load.sampleButton)
    panel.load.box.collapsed = True
    user.unfold(panel.geometry)
    user.click(panel.estimateButton)
    shoot(host, "estimate")

    panel.geometry.box.collapsed = panel.result.box.collapsed = True
    user.unfold(panel.live)
    user.click(panel.live.liveBox)
    user.choose(panel.live.followsBox, "The C-arm's handles")
    user.click(panel.live.viewButtons["AP"])
    shoot(host, "live-drr")

    user.click(panel.live.liveBox)
    panel.live.box.collapsed = True
    sys.path.append(str(Path(sys.prefix, "optional")))
    user.unfold(panel.model)
    user.choose(panel.model.modelBox, "Built-in (chest)")
    user.click(panel.model.classifyButton)
    shoot(host, "model")
    host.widget.cleanup()


def shoot_training(host):
    panel = host.open_module("ViewpointTraining").panel
    panel.pythonBox.text, panel.minutesBox.value = os.environ["TRAINING_PYTHON"], 1
    panel.options = ("--input-size", "32", "--classes", "576", "--batch-size", "64")
    user.click(panel.ctList.sceneButton)
    user.click(panel.startButton)
    while panel.logic.isTraining and (panel.logic.run.latest.get("done") or 0) < 0.6:
        user.wait()
    shoot(host, "training", (0, 0, 450, 760))
    host.widget.cleanup()


if __name__ == "__main__":
    draw_icons()
    start_display()
    with no_swallowed_errors():
        shoot_estimation(host := Host())
        shoot_training(host)

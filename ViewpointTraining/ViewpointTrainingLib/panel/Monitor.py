"""How a run is going: what it is doing, the time left, its curves and some of its images."""

from math import ceil

import qt

from ViewpointEstimationLib.logic.Redraw import Redraw
from ViewpointEstimationLib.panel import Controls
from ViewpointTrainingLib.logic.Run import Run
from ViewpointTrainingLib.panel import Plots


class Monitor:
    def __init__(self) -> None:
        self.box = qt.QWidget()
        self.lossPlot, self.accuracyPlot, self.samples = (Controls.label() for _ in range(3))
        self.samples.toolTip = "Some of the images that the network learns from."
        layout = qt.QVBoxLayout(self.box)
        for widget in (self.lossPlot, self.accuracyPlot, self.samples):
            layout.addWidget(widget)
        self._pictures = Redraw()

    def show(self, run: Run | None) -> None:
        self.box.visible = bool(run and run.samples)
        if not (run and run.samples):
            return
        steps, checks = run.events("progress"), run.events("validation")
        if not self._pictures.isDue((run, len(steps), len(checks))):
            return

        def curve(name: str, events: list[dict], key: str, scale: float = 1) -> Plots.Curve:
            return Plots.Curve(name, [e["seconds"] for e in events], [scale * e[key] for e in events])

        ends = [each["seconds"] + (each.get("seconds_left") or 0) for each in steps[-1:] + checks[-1:]]
        seconds = max([2, *ends])
        losses = [curve("Training loss", steps, "loss"), curve("Validation loss", checks, "validation_loss")]
        highest = max(1, *(max(each.values, default=0) for each in losses))
        self.lossPlot.text = Plots.plot(losses, seconds, 2 * ceil(highest / 2))
        accuracies = [
            curve("Within 30 degrees (%)", checks, "within_30_degrees", 100),
            curve("Median error (degrees)", checks, "median_degrees"),
        ]
        self.accuracyPlot.text = Plots.plot(accuracies, seconds, 100)
        self.samples.text = Plots.samples(run.samples)


def activity(run: Run) -> tuple[float | None, str]:
    """The share done, if the end is known, and a few words for the progress bar."""
    latest = run.latest
    if run.isCancelling:
        return None, "Saving and stopping"
    if latest.get("event") != "progress":
        return None, latest.get("text", "Starting")
    if latest["seconds_left"] is None:
        return None, f"{Plots.minutesAndSeconds(latest['seconds'])} so far"
    return latest["done"], f"{Plots.minutesAndSeconds(latest['seconds_left'])} left"


def statusLines(run: Run) -> list[str]:
    lines = []
    if run.model:
        lines.append(Controls.styled(f"Finished: {run.model.name}", Controls.GOOD_COLOUR, bold=True))
    if run.problem:
        problem = Controls.styled(f"Training failed: {run.problem}", Controls.ERROR_COLOUR)
        lines.append(problem.replace("\n", "<br>"))
    if run.canResume:
        saved = max((event["step"] for event in run.events("checkpoint")), default=0)
        lines.append(
            Controls.styled(f"An unfinished run was saved at step {saved}.", Controls.WARNING_COLOUR)
        )
    elif not (lines or run.isRunning):
        lines.append(Controls.styled("Cancelled before training began."))
    if (starts := run.events("start")) and run.isRunning:
        count, device = starts[-1]["training_cts"], starts[-1]["device"].upper()
        lines.append(Controls.styled(f"Training on {count} CT{'s' * (count > 1)} ({device})."))
    if starts and (checks := run.events("validation")):
        whom = "people it has not seen" if starts[-1]["validation_cts"] else "new views of the same CTs"
        within, median = checks[-1]["within_30_degrees"], checks[-1]["median_degrees"]
        lines.append(Controls.styled(f"{within:.1%} within 30 degrees, median {median:.1f}, on {whom}."))
    return lines

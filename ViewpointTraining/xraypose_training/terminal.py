"""Training's events as a person at a terminal sees them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from xraypose.cli.console import progress_bar, say
from xraypose.io.files import printable
from xraypose_training.job import checkpoint_path

_LINE_SECONDS = 30.0


@contextmanager
def terminal_report(model_path: Path, resume: bool) -> Iterator[Callable[[dict[str, Any]], None]]:
    done, told_at = 0.0, 0.0
    if resume and not (model_path.exists() or checkpoint_path(model_path).exists()):
        say(f"There is no {printable(checkpoint_path(model_path))} to resume, so this is a new run")

    def report(event: dict[str, Any]) -> None:
        nonlocal done, told_at
        match event["event"]:
            case "status":
                show(done, event["text"])
            case "start" if "training_objects" in event:
                say(
                    f"Training on {event['training_objects']} objects; {event['validation_objects']} held out"
                )
            case "start":
                held_out = f"{event['validation_cts']} held out" if event["validation_cts"] else "the same"
                where = event["device"] + (f", from step {event['step']}" if event["step"] else "")
                say(f"Training on {event['training_cts']} CT(s) and validating on {held_out} ({where})")
            case "progress":
                done, left = event["done"] or 0.0, event["seconds_left"]
                end = "until it stalls" if left is None else f"{left // 60:.0f}:{left % 60 // 1:02.0f} left"
                show(done, f"Loss {event['loss']:.2f}, {end}")
            case "validation" if event["seconds"] - told_at >= _LINE_SECONDS:
                told_at = event["seconds"]
                say(f"Step {event['step']}: {_accuracy(event)}")
            case "done":
                whom = "what was held out" if event["on_other_patients"] else "new views of the training CTs"
                say(f"{printable(model_path)}: {_accuracy(event)} on {whom}, before test-time crops")
                spent = f"{event['step']} steps in {event['seconds']:.0f} s"
                say(f"{spent}, {event['data_share']:.0%} of it making data")
                if event["replaced"]:
                    say(f"The earlier model of that name is now {printable(event['replaced'])}")

    with progress_bar() as show:
        yield report


def _accuracy(event: dict[str, Any]) -> str:
    return f"{event['within_30_degrees']:.1%} within 30 degrees, median {event['median_degrees']:.1f}"

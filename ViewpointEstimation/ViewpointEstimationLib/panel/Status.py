"""The lines under the Estimate button: the verdict, or why there is none, and what is assumed."""

from typing import Any

from ViewpointEstimationLib.logic.Logic import Logic
from ViewpointEstimationLib.panel.Controls import ERROR_COLOUR, GOOD_COLOUR, WARNING_COLOUR, refusal, styled
from xraypose.errors import InputError
from xraypose.geometry.rotations import CArmAngles
from xraypose.io.overlay import angles_in_words
from xraypose.io.result import Result

_VERDICT_COLOURS = {"reliable": GOOD_COLOUR, "ambiguous": WARNING_COLOUR, "failed": ERROR_COLOUR}
# The principal point is left out: it is nearly always assumed, and rightly.
_GEOMETRY = {"pixel_spacing": "pixel spacing", "sdd": "distance from source to detector"}


def statusLines(logic: Logic) -> list[str]:
    parameters, result = logic.parameters, logic.pose.result if logic.display.showsResult else None
    try:
        lines = [_verdict(logic, result)] if result else []
        if not result and (answer := logic.classifiers.answer):
            lines += _classification(answer)
        elif parameters.radiograph is not None:
            estimated = result.estimated if result and not logic.doubt else ()
            radiographs, node = logic.radiographs, parameters.radiograph
            assumed = {*radiographs.radiograph(node).assumed, *radiographs.guessed(node)}
            lines.append(_assumed(assumed - set(estimated)))
        elif not (lines or parameters.live):
            lines.append(styled("Choose a CT and an X-ray. To try the sample, open Load data."))
    except InputError as error:
        return [refusal(error)]
    if parameters.radiograph is not None and parameters.ct is None and not parameters.model:
        lines.append(styled("Choose a CT. With none, choose a model under Trained model."))
    if parameters.region is not None and not (result and parameters.region is parameters.resultRegion):
        lines.append(styled(f"Only {parameters.region.GetName()} will be registered."))
    return lines


def _verdict(logic: Logic, result: Result) -> str:
    """A verdict is shown only beside the pose and the inputs that it was given for."""
    if doubt := logic.doubt:
        return styled(doubt, WARNING_COLOUR)
    bone = logic.parameters.shownBone
    return styled(f"{bone}: " if bone else "", bold=True) + _judged(
        result.verdict, result.confidence, result.reason
    )


def verdictOf(answer: dict[str, Any]) -> str:
    """A model's."""
    return _judged(answer["verdict"], answer["confidence"], answer["reason"])


def _classification(answer: dict[str, Any]) -> list[str]:
    angles = angles_in_words(CArmAngles(**answer["c_arm_angles"]), answer["mirrored"])
    caveat = " If the image is mirrored, it is the opposite view." * ("mirrored" in answer["assumed"])
    return [
        verdictOf(answer),
        styled(f"By the model alone: {angles}{caveat}"),
    ]


def _judged(verdict: str, confidence: float, reason: str) -> str:
    heading = f"{verdict.capitalize()} (confidence {confidence:.2f}). "
    return styled(heading, _VERDICT_COLOURS[verdict], bold=True) + styled(reason)


def _assumed(guessed: set[str]) -> str:
    names = " and the ".join(text for field, text in _GEOMETRY.items() if field in guessed)
    return names and styled(f"Assumed: the {names}. Correct this under X-ray geometry.", WARNING_COLOUR)

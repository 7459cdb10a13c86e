"""The lines under the Estimate button: the verdict, or why there is none, and what is assumed."""

from ViewpointEstimationLib.logic.Logic import Logic
from ViewpointEstimationLib.panel.Controls import ERROR_COLOUR, WARNING_COLOUR, refusal, styled
from xraypose.errors import InputError
from xraypose.io.radiograph import Radiograph
from xraypose.io.result import Result

_VERDICT_COLOURS = {"reliable": "#2a9648", "ambiguous": WARNING_COLOUR, "failed": ERROR_COLOUR}
# The principal point is left out: it is nearly always assumed, and rightly.
_GEOMETRY = {"pixel_spacing": "pixel spacing", "sdd": "distance from source to detector"}


def statusLines(logic: Logic) -> list[str]:
    parameters, result = logic.parameters, logic.pose.result
    try:
        lines = [_verdict(logic, result)] if result and logic.display.showsResult else []
        if parameters.radiograph is not None:
            lines.append(_assumed(logic.radiographs.radiograph(parameters.radiograph)))
        elif not (lines or parameters.live):
            lines.append(styled("Choose a CT and an X-ray. To try the sample, open Load data."))
    except InputError as error:
        return [refusal(error)]
    return lines


def _verdict(logic: Logic, result: Result) -> str:
    """A verdict is shown only beside the pose and the inputs that it was given for."""
    if logic.pose.wasMoved:
        return styled("Moved since it was estimated, so there is no verdict. Press Refine.", WARNING_COLOUR)
    if logic.parameters.radiograph is not None and logic.radiographHasChanged:
        return styled("The X-ray or its geometry has changed. Estimate again, or Refine.", WARNING_COLOUR)
    if logic.parameters.candidate:
        return styled("This is one of the other poses, not the answer.", WARNING_COLOUR)
    heading = f"{result.verdict.capitalize()} (confidence {result.confidence:.2f}). "
    return styled(heading, _VERDICT_COLOURS[result.verdict], bold=True) + styled(result.reason)


def _assumed(radiograph: Radiograph) -> str:
    names = " and the ".join(text for field, text in _GEOMETRY.items() if field in radiograph.assumed)
    return names and styled(f"Assumed: the {names}. Correct this under X-ray geometry.", WARNING_COLOUR)

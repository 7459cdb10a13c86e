"""Deciding whether a classifier's answer should be believed. docs/classifiers.md measures that."""

import numpy as np

from xraypose.geometry.rotations import CArmAngles, rotation_from_c_arm
from xraypose.io.classification import Mode
from xraypose.io.model_file import ModelDescription
from xraypose.io.result import Verdict

# Other anatomy is far more often mistaken for familiar than the reverse, hence the high bar.
_FAMILIAR, _UNFAMILIAR = 0.999, 0.5
# The built-in model took a film's front for its back with up to 0.91. A model of one person takes strangers
# for familiar, and was wrong about them with up to 0.987.
_SURE, _SURE_IF_UNPROVEN = 0.92, 0.99
_PROVEN_SHARE = 0.98
_MOST_UNVOUCHED = 0.5
_HEADER_DEGREES = 60.0


class Judge:
    """For one model, read by one method and pooling."""

    def __init__(self, description: ModelDescription, method: str, pooling: str) -> None:
        self._flaw = ""
        # The bars were set, and checked, for this kind of model and pooling alone.
        if (method, pooling) != ("quaternion classes", "vote") or description.plain:
            self._flaw = "This kind of model, or of pooling, cannot tell when it is wrong."
        elif not _knows_every_rotation(description):
            self._flaw = "The model knows only a range of views, and takes any other view for one of those."
        self._is_proven = _is_proven_on_others(description)

    @property
    def vouches(self) -> bool:
        """Whether any answer can be reliable."""
        return not self._flaw

    def judge(self, best: Mode, familiarity: float, header: CArmAngles | None) -> tuple[Verdict, str, float]:
        """The verdict, its reason and the confidence. `header` is where the file puts the detector."""
        confidence, share = best.probability * familiarity, f"{best.probability:.0%} of the probability"
        if objection := self._flaw or _contradiction(best, header):
            confidence = min(confidence, _MOST_UNVOUCHED)
        if familiarity < _UNFAMILIAR:
            reason = "The image does not look like the anatomy that the model was trained on."
            return "failed", reason, confidence
        if objection:
            reason = objection
        elif familiarity < _FAMILIAR:
            reason = "The image is only somewhat like the anatomy that the model was trained on."
        elif best.probability < _SURE:
            reason = f"The best viewpoint holds only {share}."
        elif best.probability < _SURE_IF_UNPROVEN and not self._is_proven:
            reason = (
                f"The best viewpoint holds {best.probability:.1%} of the probability. A model that has not "
                f"proved itself on other people needs {_SURE_IF_UNPROVEN:.0%}."
            )
        else:
            return "reliable", f"One viewpoint holds {share}.", confidence
        return "ambiguous", reason, confidence


def _knows_every_rotation(description: ModelDescription) -> bool:
    match description.card["training"]:
        case {"settings": {"views": {"primary": [float() | int() as low, high], "secondary": [-90, 90]}}}:
            return description.every_roll and high == low + 360
    return False


def _is_proven_on_others(description: ModelDescription) -> bool:
    match description.card["accuracy"]:
        case {"on_other_patients": True, "within_30_degrees": float(share)}:
            return share >= _PROVEN_SHARE
    return False


def _contradiction(best: Mode, header: CArmAngles | None) -> str:
    if header is None:
        return ""
    cosine = rotation_from_c_arm(header).as_matrix()[2] @ best.rotation[2]
    if (degrees := np.degrees(np.arccos(np.clip(cosine, -1, 1)))) <= _HEADER_DEGREES:
        return ""
    advice = " If you know whether the image is mirrored, say so." * bool(degrees > 180 - _HEADER_DEGREES)
    return f"This is {degrees:.0f} degrees from the view that the header gives.{advice}"

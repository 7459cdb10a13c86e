"""The viewpoint of an X-ray from a trained network, with no CT."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from scipy.special import expit, softmax

from xraypose.errors import InputError
from xraypose.estimate.classify.crops import UPRIGHT_DEGREES, Crop, Cropper, spread_crops
from xraypose.estimate.classify.modes import strongest_modes
from xraypose.estimate.classify.session import Session
from xraypose.geometry.rotations import c_arm_from_rotation
from xraypose.io.classification import Classification, Mode
from xraypose.io.files import PathLike
from xraypose.io.model_file import BUILT_IN_MODEL_PATH
from xraypose.io.radiograph import Radiograph
from xraypose.io.result import Verdict

DEFAULT_CROPS = 24
MAX_CROPS = 256

_KEPT_SHARE = 0.5
_MOST_MODES = 6
_LEAST_VOTE = 3e-3
_POLARITY_CROPS = 3
_WORTH_A_NEGATIVE = 0.9
# Other anatomy is far more often mistaken for familiar than the reverse, hence the high bar.
_FAMILIAR, _UNFAMILIAR = 0.999, 0.5
_SURE = 0.8


class _Look(NamedTuple):
    """What the network made of some crops; each field has a row for each."""

    camera_from_crop: np.ndarray
    """Quaternions."""
    probabilities: np.ndarray
    familiarity: np.ndarray
    """Logits."""

    def surest(self) -> "_Look":
        entropies = -(self.probabilities * np.log(self.probabilities)).sum(axis=1)
        kept = np.argsort(entropies)[: max(1, round(_KEPT_SHARE * len(entropies)))]
        return _Look(*(field[kept] for field in self))


class Classifier:
    """A model file, or with no path the built-in chest model. Keep it for more images.

    The network sees `crops` crops of each image: half at all rolls, and half turned upright by the answer to
    those. The crops whose answers have the least entropy are pooled.
    """

    def __init__(self, path: PathLike | None = None, *, crops: int = DEFAULT_CROPS) -> None:
        if not 1 <= crops <= MAX_CROPS:
            raise InputError(f"the number of crops must be from 1 to {MAX_CROPS}, not {crops}")
        self.path = BUILT_IN_MODEL_PATH if path is None else Path(path)
        self._session = Session(self.path)
        self.description = self._session.description
        every_roll = self.description.every_roll
        self._upright_count = crops // 2 * every_roll
        rolls = np.linspace(0, 360 * every_roll, crops - self._upright_count, endpoint=False)
        self._first_crops = spread_crops(rolls)
        self._class_tree = KDTree(np.vstack([self.description.classes, -self.description.classes]))

    def classify(self, radiograph: Radiograph) -> Classification:
        """The image is read as unmirrored, unless the user or its header says that it is mirrored."""
        mirrored = bool(radiograph.likely_mirrored if radiograph.mirrored is None else radiograph.mirrored)
        cropper = Cropper(radiograph, self.description.input_size, mirrored)
        look, inverted = self._first_look(cropper)
        familiarity = float(expit(look.familiarity.mean()))
        if self._upright_count:
            roll = c_arm_from_rotation(Rotation.from_quat(self._modes(look.surest(), 1)[0][0])).roll
            jitter = np.linspace(-1, 1, self._upright_count + 2)[1:-1] * UPRIGHT_DEGREES / 2
            upright = self._look(cropper, spread_crops(jitter - roll), inverted)
            look = _Look(*map(np.concatenate, zip(look, upright, strict=True)))
        look = look.surest()
        modes = tuple(
            Mode(Rotation.from_quat(quaternion).as_matrix(), min(weight, 1.0), mirrored)
            for quaternion, weight in self._modes(look, _MOST_MODES)
        )
        return Classification(
            modes,
            self._class_probabilities(look),
            self.description.classes,
            *_judged(modes[0].probability, familiarity),
            modes[0].probability * familiarity,
            familiarity,
            inverted,
            radiograph.image_size,
            radiograph.unposed_camera().pixel_spacing,
            radiograph.assumed | ({"mirrored": mirrored} if radiograph.mirrored is None else {}),
        )

    def hints(self, radiograph: Radiograph) -> list[np.ndarray]:
        """For `Estimator.estimate`: the modes' rotations, with the stored image read as unmirrored."""
        return [mode.rotation for mode in self.classify(replace(radiograph, mirrored=False)).modes]

    def _first_look(self, cropper: Cropper) -> tuple[_Look, bool]:
        """And whether it is at the negative. The network was taught not to know an image with dark bone."""
        look = self._look(cropper, self._first_crops, False)
        if expit(look.familiarity.mean()) < _WORTH_A_NEGATIVE:
            few = self._first_crops[:: -(-len(self._first_crops) // _POLARITY_CROPS)]
            if self._look(cropper, few, True).familiarity.mean() > max(look.familiarity.mean(), 0):
                return self._look(cropper, self._first_crops, True), True
        return look, False

    def _look(self, cropper: Cropper, crops: list[Crop], inverted: bool) -> _Look:
        logits, familiarity = self._session.run(cropper.images(crops, inverted))
        probabilities = softmax(np.maximum(logits - logits.max(axis=1, keepdims=True), -40), axis=1)
        return _Look(cropper.camera_from_crops(crops).as_quat(), probabilities, familiarity)

    def _votes(self, look: _Look) -> tuple[np.ndarray, np.ndarray]:
        """The likely classes of each crop as quaternions of the whole image's camera, and their weights."""
        likely = look.probabilities > _LEAST_VOTE * look.probabilities.max(axis=1, keepdims=True)
        crop, label = np.nonzero(likely)
        rotations = Rotation.from_quat(look.camera_from_crop[crop]) * Rotation.from_quat(
            self.description.classes[label]
        )
        return rotations.as_quat(), look.probabilities[crop, label] / len(likely)

    def _modes(self, look: _Look, most: int) -> list[tuple[np.ndarray, float]]:
        return strongest_modes(*self._votes(look), self.description.mode_radius, most)

    def _class_probabilities(self, look: _Look) -> np.ndarray:
        """Each vote goes to its nearest class, and the little that cast no vote is spread evenly."""
        (quaternions, weights), count = self._votes(look), len(self.description.classes)
        voted = np.bincount(self._class_tree.query(quaternions)[1] % count, weights, count)
        probabilities = voted + max(1 - voted.sum(), 1e-9) / count
        return probabilities / probabilities.sum()


def _judged(probability: float, familiarity: float) -> tuple[Verdict, str]:
    if familiarity < _UNFAMILIAR:
        return "failed", "The image does not look like the anatomy that the model was trained on."
    if familiarity < _FAMILIAR:
        return "ambiguous", "The image is only somewhat like the anatomy that the model was trained on."
    if probability < _SURE:
        return "ambiguous", f"The best viewpoint holds only {probability:.0%} of the probability."
    return "reliable", f"One viewpoint holds {probability:.0%} of the probability."

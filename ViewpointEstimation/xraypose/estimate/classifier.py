"""The viewpoint of an X-ray from a trained network, with no CT."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from scipy.special import expit, softmax

from xraypose.errors import InputError
from xraypose.estimate.classifier_crops import Cropper, rolls_of, spread_crops
from xraypose.estimate.classifier_modes import strongest_modes
from xraypose.estimate.classifier_session import Session
from xraypose.io.classification import Classification, Mode
from xraypose.io.files import PathLike
from xraypose.io.model_file import BUILT_IN_MODEL_PATH
from xraypose.io.radiograph import Radiograph
from xraypose.io.result import Verdict

DEFAULT_CROPS = 20
MAX_CROPS = 256

_KEPT_SHARE = 0.7
_MOST_MODES = 6
_CLASSES_PER_CROP_SHARE = 1e-3
_POLARITY_CROPS = 3
_FAMILIAR, _UNFAMILIAR = 0.9, 0.5
_SURE = 0.8


class Classifier:
    """A model file, or with no path the built-in chest model. Keep it for more images.

    The network sees `crops` crops of each image, and those whose answers have the least entropy are pooled.
    """

    def __init__(self, path: PathLike | None = None, *, crops: int = DEFAULT_CROPS) -> None:
        if not 1 <= crops <= MAX_CROPS:
            raise InputError(f"the number of crops must be from 1 to {MAX_CROPS}, not {crops}")
        self.path = BUILT_IN_MODEL_PATH if path is None else Path(path)
        self._session = Session(self.path)
        self.description = self._session.description
        self._crops = spread_crops(crops, self.description.every_roll)
        self._classes = Rotation.from_quat(self.description.classes)
        tree = KDTree(np.vstack([self.description.classes, -self.description.classes]))
        # For each crop and class, the class that the crop's roll makes of it.
        self._class_in_crop = np.array(
            [tree.query((roll.inv() * self._classes).as_quat())[1] for roll in rolls_of(self._crops)]
        ) % len(self._classes)

    def classify(self, radiograph: Radiograph) -> Classification:
        """The image is read as unmirrored, unless the user or its header says that it is mirrored."""
        mirrored = bool(radiograph.likely_mirrored if radiograph.mirrored is None else radiograph.mirrored)
        cropper = Cropper(radiograph, self.description.input_size, mirrored)
        logits, familiarities, inverted = self._look(cropper)
        probabilities = softmax(np.maximum(logits - logits.max(axis=1, keepdims=True), -40), axis=1)
        entropies = -(probabilities * np.log(probabilities)).sum(axis=1)
        kept = np.argsort(entropies)[: max(1, round(_KEPT_SHARE * len(entropies)))]
        probabilities = probabilities[kept]
        pooled = np.take_along_axis(probabilities, self._class_in_crop[kept], axis=1).sum(axis=0, dtype=float)

        crop, label = np.nonzero(probabilities > _CLASSES_PER_CROP_SHARE * probabilities.max(axis=1)[:, None])
        votes = cropper.camera_from_crops(self._crops)[kept[crop]].as_quat(), self.description.classes[label]
        weights = probabilities[crop, label] / len(kept)
        modes = tuple(
            Mode(Rotation.from_quat(quaternion).as_matrix(), min(weight, 1.0), mirrored)
            for quaternion, weight in strongest_modes(
                _products(*votes), weights, self.description.mode_radius, _MOST_MODES
            )
        )
        familiarity = float(expit(familiarities.mean()))
        return Classification(
            modes,
            pooled / pooled.sum(),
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

    def _look(self, cropper: Cropper) -> tuple[np.ndarray, np.ndarray, bool]:
        """The network's outputs, and whether they are for the negative, which it was taught not to know."""
        few = self._crops[:: -(-len(self._crops) // _POLARITY_CROPS)]
        both = self._session.run(np.concatenate([cropper.images(few), cropper.images(few, negative=True)]))[1]
        positive, negative = both.reshape(2, -1).mean(axis=1)
        inverted = bool(negative > max(positive, 0))
        logits, familiarities = self._session.run(cropper.images(self._crops, inverted))
        return logits, familiarities, inverted


def _products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (Rotation(first, normalize=False) * Rotation(second, normalize=False)).as_quat()


def _judged(probability: float, familiarity: float) -> tuple[Verdict, str]:
    if familiarity < _UNFAMILIAR:
        return "failed", "The image does not look like the anatomy that the model was trained on."
    if familiarity < _FAMILIAR:
        return "ambiguous", "The image is only somewhat like the anatomy that the model was trained on."
    if probability < _SURE:
        return "ambiguous", f"The best viewpoint holds only {probability:.0%} of the probability."
    return "reliable", f"One viewpoint holds {probability:.0%} of the probability."

"""The viewpoint of an X-ray from a trained network, with no CT."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import expit

from xraypose.errors import InputError
from xraypose.estimate.classify.class_tree import ClassTree
from xraypose.estimate.classify.convention import leaning_to_ap
from xraypose.estimate.classify.crops import UPRIGHT_DEGREES, Crop, Cropper, sharpened, spread_crops
from xraypose.estimate.classify.decoders import NeighbourDecoder
from xraypose.estimate.classify.modes import strongest_modes
from xraypose.estimate.classify.pooling import POOLINGS, WINDOW_SHIFTS, all_votes, pooled
from xraypose.estimate.classify.session import Session
from xraypose.estimate.classify.verdict import Judge
from xraypose.geometry.rotations import c_arm_from_rotation
from xraypose.io.classification import Classification, Mode
from xraypose.io.files import FileError, PathLike
from xraypose.io.model_file import BUILT_IN_MODEL_PATH
from xraypose.io.radiograph import Radiograph

DEFAULT_CROPS = 24
MAX_CROPS = 256

_WINDOW_SIDE = 0.9
_MOST_MODES = 6
_POLARITY_CROPS = 3
_WORTH_A_NEGATIVE = 0.9


class _Look(NamedTuple):
    """What the network made of some crops; each field has a row for each."""

    camera_from_crop: np.ndarray
    """Quaternions."""
    outputs: np.ndarray
    familiarity: np.ndarray
    """Logits."""


class Classifier:
    """A model file, or with no path the built-in chest model. Keep it for more images.

    With the `pooling` "vote", the network sees `crops` crops of each image. A third, at all rolls,
    tell which way is up; the rest are turned upright, and their probabilities are averaged.
    docs/classifiers.md describes the other poolings, one of which needs the model file of an `autoencoder`.
    A model of photographs must be told their `category`, if it knows several.
    """

    def __init__(
        self,
        path: PathLike | None = None,
        *,
        crops: int = DEFAULT_CROPS,
        pooling: str | None = None,
        autoencoder: PathLike | None = None,
        category: str | None = None,
    ) -> None:
        if not 1 <= crops <= MAX_CROPS:
            raise InputError(f"the number of crops must be from 1 to {MAX_CROPS}, not {crops}")
        if pooling not in (None, *POOLINGS):
            raise InputError(f"there is no pooling called {pooling!r}; choose from {', '.join(POOLINGS)}")
        if (pooling == "autoencoder") != (autoencoder is not None):
            raise InputError('the pooling "autoencoder" and the model file of an autoencoder go together')
        self.path = BUILT_IN_MODEL_PATH if path is None else Path(path)
        self._session = Session(self.path, category)
        self.description, self._decoder = self._session.description, self._session.decoder
        self._pooling = pooling or ("centre" if self.description.plain else "vote")
        method = self._decoder.readout.method
        if self._pooling == "entropy" and not method.endswith("classes"):
            raise InputError(f"a model by {method} gives no probabilities, and so no entropy")
        self._autoencoder = None if autoencoder is None else _autoencoder_at(Path(autoencoder))
        self._judge = Judge(self.description, method, self._pooling)
        every_roll = self.description.every_roll and self._pooling == "vote"
        self._upright_count = crops * 2 // 3 * every_roll
        if self._pooling == "vote":
            rolls = np.linspace(0, 360 * every_roll, crops - self._upright_count, endpoint=False)
            self._first_crops = spread_crops(rolls)
        elif self._pooling == "centre":
            self._first_crops = [Crop()]
        else:
            self._first_crops = [Crop(_WINDOW_SIDE, *shift) for shift in _WINDOW_SIDE * WINDOW_SHIFTS]
        self._class_tree = ClassTree(self._decoder.classes)

    def classify(self, radiograph: Radiograph) -> Classification:
        """The image is read as unmirrored, unless the user or its header says that it is mirrored."""
        mirrored = bool(radiograph.likely_mirrored if radiograph.mirrored is None else radiograph.mirrored)
        cropper = Cropper(radiograph, self.description.input_size, mirrored)
        look, inverted = self._first_look(cropper)
        familiarity, radius = float(expit(look.familiarity.mean())), self._decoder.readout.mode_radius
        misfits = None
        if self._autoencoder:
            its_own = Cropper(radiograph, self._autoencoder.description.input_size, mirrored)
            outputs, _ = self._autoencoder.run(its_own.images(self._first_crops, inverted))
            misfits = NeighbourDecoder.reconstruction_errors(outputs)
        votes = pooled(self._pooling, self._decoder, look.outputs, look.camera_from_crop, misfits)
        if self._upright_count:
            votes = self._upright_votes(cropper, strongest_modes(*votes, radius, 1)[0][0], inverted)
        modes = tuple(
            Mode(Rotation.from_quat(quaternion).as_matrix(), min(weight, 1.0), mirrored)
            for quaternion, weight in strongest_modes(*votes, radius, _MOST_MODES)
        )
        if self._judge.vouches and radiograph.mirrored is None and radiograph.likely_mirrored is None:
            modes = leaning_to_ap(modes)
        return Classification(
            modes,
            self._class_probabilities(*votes),
            self._decoder.classes,
            *self._judge.judge(modes[0], familiarity, radiograph.c_arm_angles),
            familiarity,
            inverted,
            radiograph.image_size,
            radiograph.unposed_camera().pixel_spacing,
            radiograph.assumed
            | self._decoder.assumed
            | ({"mirrored": mirrored} if radiograph.mirrored is None else {}),
            self._session.checksum,
        )

    def hints(self, radiograph: Radiograph) -> list[np.ndarray]:
        """For `Estimator.estimate`: the modes' rotations, with the stored image read as unmirrored."""
        return [mode.rotation for mode in self.classify(replace(radiograph, mirrored=False)).modes]

    def _first_look(self, cropper: Cropper) -> tuple[_Look, bool]:
        """And whether it is at the negative. The network was taught not to know an image with dark bone."""
        look = self._look(cropper, self._first_crops, False)
        if not self.description.plain and expit(look.familiarity.mean()) < _WORTH_A_NEGATIVE:
            few = self._first_crops[:: -(-len(self._first_crops) // _POLARITY_CROPS)]
            if self._look(cropper, few, True).familiarity.mean() > max(look.familiarity.mean(), 0):
                return self._look(cropper, self._first_crops, True), True
        return look, False

    def _upright_votes(
        self, cropper: Cropper, rough_quaternion: np.ndarray, inverted: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Every crop has its say: the surest alone would hide the doubt between a view and its opposite."""
        roll = c_arm_from_rotation(Rotation.from_quat(rough_quaternion)).roll
        crops = spread_crops(np.linspace(-1, 1, self._upright_count + 2)[1:-1] * UPRIGHT_DEGREES - roll)
        images = cropper.images(crops, inverted)
        outputs, _ = self._session.run(images if self.description.plain else sharpened(images))
        return all_votes(self._decoder, outputs, cropper.camera_from_crops(crops).as_quat())

    def _look(self, cropper: Cropper, crops: list[Crop], inverted: bool) -> _Look:
        outputs, familiarity = self._session.run(cropper.images(crops, inverted))
        return _Look(cropper.camera_from_crops(crops).as_quat(), outputs, familiarity)

    def _class_probabilities(self, quaternions: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each vote goes to its nearest class, and the little that cast no vote is spread evenly."""
        count = len(self._decoder.classes)
        voted = np.bincount(self._class_tree.nearest(quaternions), weights, count)
        probabilities = voted + max(1 - voted.sum(), 1e-9) / count
        return probabilities / probabilities.sum()


def _autoencoder_at(path: Path) -> Session:
    session = Session(path)
    if not isinstance(session.decoder, NeighbourDecoder):
        raise FileError(path, "this is no autoencoder; train one with --method nearest-neighbour")
    return session

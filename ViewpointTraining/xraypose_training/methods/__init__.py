"""The ways to tell a viewpoint. Each is a label space, a head and a loss; its decoder is in the core."""

from collections.abc import Callable

from xraypose_training.methods.angles import AzimuthClasses, AzimuthRegression, EulerClasses
from xraypose_training.methods.autoencoder import NearestNeighbour
from xraypose_training.methods.method import Method
from xraypose_training.methods.quaternions import QuaternionClasses, QuaternionRegression
from xraypose_training.settings import Settings

_METHODS: dict[str, Callable[[Settings], Method]] = {
    "quaternion-classes": QuaternionClasses,
    "quaternion-regression": lambda settings: QuaternionRegression(),
    "azimuth-classes": AzimuthClasses,
    "azimuth-regression": lambda settings: AzimuthRegression(),
    "euler-classes": EulerClasses,
    "nearest-neighbour": NearestNeighbour,
}


def method_for(settings: Settings) -> Method:
    return _METHODS[settings.method](settings)

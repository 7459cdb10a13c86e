"""A pose under consideration."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from xraypose.geometry.camera import Camera
from xraypose.geometry.metrics import geodesic_degrees

_SAME_DEGREES, _SAME_MM = 5.0, 6.0


@dataclass(frozen=True)
class Candidate:
    camera: Camera
    polarity: int
    """1 if bone is high in the X-ray's pixels, -1 if it is low."""
    score: float = 0.0
    """The correlation over the whole X-ray. Only scores from one level can be compared."""

    def mirror_twin(self, centre: np.ndarray) -> "Candidate":
        """The view from the far side of a RAS point, mirrored. It differs from this only in perspective."""
        camera = self.camera
        intrinsics = camera.intrinsics * [-1, 1, 1]
        ray = (centre - camera.source) / np.linalg.norm(centre - camera.source)
        rotation = np.diag([-1, 1, 1]) @ camera.rotation @ (np.eye(3) - 2 * np.outer(ray, ray))
        twin = replace(camera, rotation=rotation, source=2 * centre - camera.source, intrinsics=intrinsics)
        return replace(self, camera=twin)

    def turned(self, turn: np.ndarray, centre: np.ndarray) -> "Candidate":
        """With the camera carried round a RAS point by a RAS rotation."""
        camera = self.camera
        source = centre + turn @ (camera.source - centre)
        return replace(self, camera=replace(camera, rotation=camera.rotation @ turn.T, source=source))


def distinct(candidates: Iterable[Candidate], count: int, centre: np.ndarray) -> list[Candidate]:
    """The best `count`, less any that is the same pose as a better one, judged at a RAS point."""
    ranked = sorted(candidates, key=lambda candidate: -candidate.score)
    cameras = [candidate.camera for candidate in ranked]
    rotations = np.array([camera.rotation for camera in cameras])
    places = np.array([camera.rotation @ (centre - camera.source) for camera in cameras])
    kinds = np.array([candidate.polarity + candidate.camera.mirrored for candidate in ranked])
    kept: list[Candidate] = []
    remaining = np.ones(len(ranked), bool)
    while remaining.any() and len(kept) < count:
        best = int(remaining.argmax())
        kept.append(ranked[best])
        near = np.linalg.norm(places[:, :2] - places[best, :2], axis=1) < _SAME_MM
        remaining &= ~(
            near & (kinds == kinds[best]) & (geodesic_degrees(rotations, rotations[best]) < _SAME_DEGREES)
        )
    return kept

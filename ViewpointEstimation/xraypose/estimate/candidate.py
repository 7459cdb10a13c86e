"""A pose under consideration."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from xraypose.estimate.structure import Model
from xraypose.geometry.camera import Camera
from xraypose.geometry.metrics import geodesic_degrees

_SAME_DEGREES, _SAME_MM = 5.0, 6.0


@dataclass(frozen=True, eq=False)
class Candidate:
    cameras: tuple[Camera, ...]
    """One for each X-ray. They move as one rigid body."""
    polarities: tuple[int, ...]
    """For each X-ray: 1 if bone is high in its pixels, -1 if it is low."""
    score: float = 0.0
    """See `Match.scores`. Only scores from one level can be compared."""
    model: Model = "body"
    heeds_bone: bool = False
    """The bones alone are matched as well as the `model`."""

    @property
    def camera(self) -> Camera:
        return self.cameras[0]

    def mirror_twin(self, centre: np.ndarray) -> "Candidate":
        """The view from the far side of a RAS point, mirrored. It differs from this only in perspective."""
        (camera,) = self.cameras
        ray = centre - camera.source
        if camera.table_axis is not None:
            ray -= camera.rotation[camera.table_axis] * (ray @ camera.rotation[camera.table_axis])
        return self.reflected(ray, centre)

    def reflected(self, normal: np.ndarray, point: np.ndarray) -> "Candidate":
        """The mirrored camera that sees the same image of the CT's reflection in a RAS plane."""
        (camera,) = self.cameras
        reflection = np.eye(3) - 2 * np.outer(normal, normal) / (normal @ normal)
        rotation, source = (
            np.diag([-1, 1, 1]) @ camera.rotation @ reflection,
            point + reflection @ (camera.source - point),
        )
        twin = replace(camera, rotation=rotation, source=source).with_mirror(not camera.mirrored)
        return replace(self, cameras=(twin,))

    def carried(self, turn: np.ndarray, centre: np.ndarray, shift: np.ndarray | float = 0.0) -> "Candidate":
        """With the cameras turned about a point and then shifted, all in RAS."""
        cameras = (
            replace(
                camera,
                rotation=camera.rotation @ turn.T,
                source=centre + turn @ (camera.source - centre) + shift,
            )
            for camera in self.cameras
        )
        return replace(self, cameras=tuple(cameras))


def distinct(candidates: Iterable[Candidate], count: int, centre: np.ndarray) -> list[Candidate]:
    """The best `count`, less any that is the same pose as a better one, judged at a RAS point."""
    ranked = sorted(candidates, key=lambda candidate: -candidate.score)
    cameras = [candidate.camera for candidate in ranked]
    rotations = np.array([camera.rotation for camera in cameras])
    places = np.array([camera.project(centre) * camera.pixel_spacing for camera in cameras])
    kinds = np.array([candidate.polarities[0] + candidate.camera.mirrored for candidate in ranked])
    kept: list[Candidate] = []
    remaining = np.ones(len(ranked), bool)
    while remaining.any() and len(kept) < count:
        best = int(remaining.argmax())
        kept.append(ranked[best])
        near = np.linalg.norm(places - places[best], axis=1) < _SAME_MM
        remaining &= ~(
            near & (kinds == kinds[best]) & (geodesic_degrees(rotations, rotations[best]) < _SAME_DEGREES)
        )
        remaining[best] = False
    return kept

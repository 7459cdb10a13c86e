"""A candidate as one X-ray sees it, on the pixel grid of one level."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from xraypose.estimate.candidate import Candidate
from xraypose.estimate.structure import Structure
from xraypose.estimate.target import TargetLevel
from xraypose.geometry.camera import Camera
from xraypose.render.projector import Projector

# An image barely tells a long focal length from a longer one, so an estimate of it needs bounds.
_SDD_RANGE = (300.0, 8000.0)
_SHADOW_MARGIN = 8


@dataclass(frozen=True, eq=False)
class View:
    level: TargetLevel
    camera: Camera
    """On the level's grid."""
    polarity: int
    pivot: np.ndarray
    """The RAS point that the CT turns about."""
    projector: Projector
    ends_in_air: bool

    @cached_property
    def place(self) -> np.ndarray:
        """The pivot in the camera's frame."""
        return self.camera.rotation @ (self.pivot - self.camera.source)

    def moved(self, turn: np.ndarray, shift: np.ndarray, zoom: float = 1.0) -> "View":
        """With the CT turned about the pivot and shifted, in the camera's frame.

        `shift` is a share of the pivot's depth. `zoom` multiplies that depth and the focal length together.
        """
        if zoom != 1 and not _SDD_RANGE[0] < zoom * self.camera.sdd < _SDD_RANGE[1]:
            zoom = 1.0
        place = (self.place + self.place[2] * shift) * [1, 1, zoom]
        rotation, intrinsics = turn @ self.camera.rotation, self.camera.intrinsics * [zoom, zoom, 1]
        camera = replace(
            self.camera, rotation=rotation, source=self.pivot - place @ rotation, intrinsics=intrinsics
        )
        return replace(self, camera=camera)

    def step_from(self, lead: "View", parameters: int) -> np.ndarray:
        """The matrix that turns a step of the `lead` view into the same motion of the CT in this one."""
        if lead is self:
            return np.eye(parameters)
        own_from_lead = self.camera.rotation @ lead.camera.rotation.T
        return block_diag(own_from_lead, own_from_lead * lead.place[2] / self.place[2])


def views_of(candidate: Candidate, structure: Structure, levels: Sequence[TargetLevel]) -> list[View]:
    """One for each X-ray. Where the CT's shadow is a small part of an image, only that part is kept."""
    pivot = structure.centre_in_view(candidate.camera)
    views = []
    for camera, polarity, level in zip(candidate.cameras, candidate.polarities, levels, strict=True):
        fitted = level.fit(camera)
        pixel = max(float(camera.depth(pivot)), structure.radius / 4) / fitted.intrinsics[1, 1]
        if structure.width / pixel < min(level.size) / 2:
            shadow, margin = fitted.project(structure.points), _SHADOW_MARGIN + structure.width / pixel / 8
            level = level.part(shadow.min(axis=0) - margin, shadow.max(axis=0) + margin)
            fitted = level.fit(camera)
        projector = structure.projector(pixel, candidate.ends_in_air)
        views.append(View(level, fitted, polarity, pivot, projector, candidate.ends_in_air))
    return views

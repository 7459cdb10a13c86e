"""Candidates as one X-ray sees them, on the pixel grid of one level."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from xraypose.estimate.candidate import Candidate
from xraypose.estimate.structure import Model, Structure
from xraypose.estimate.target import TargetLevel
from xraypose.geometry.camera import Camera
from xraypose.geometry.projections import Projections
from xraypose.render.arrays import Array, like, zeros

# An image barely tells a long focal length from a longer one, so an estimate of it needs bounds.
_SDD_RANGE = (300.0, 8000.0)
_SHADOW_MARGIN = 8
_BONE_WEIGHT = 3.0


@dataclass(frozen=True, eq=False)
class Views:
    """Arrays are [view, ...]."""

    structure: Structure
    level: TargetLevel
    model: Model
    table_axis: int | None
    rotations: np.ndarray
    """Camera from RAS."""
    places: np.ndarray
    """The pivots, in the cameras' frames."""
    intrinsics: np.ndarray
    """On the level's grid."""
    pivots: np.ndarray
    """The RAS points that the CT turns about."""
    polarities: np.ndarray
    voxel_sizes: np.ndarray
    """In mm, of the structure that suits each view."""

    def __len__(self) -> int:
        return len(self.pivots)

    def __getitem__(self, chosen: np.ndarray) -> "Views":
        arrays = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(self, **{name: array[chosen] for name, array in arrays.items()})

    def take_poses(self, indices: np.ndarray, others: "Views") -> None:
        self.rotations[indices], self.places[indices] = others.rotations, others.places
        self.intrinsics[indices] = others.intrinsics

    @property
    def sources(self) -> np.ndarray:
        return self.pivots - (self.places[:, None] @ self.rotations)[:, 0]

    @property
    def weight(self) -> float:
        """Beside views of the same poses with another model."""
        return _BONE_WEIGHT if self.model == "bone" else 1.0

    def projectors(self) -> np.ndarray:
        return np.array([self.structure.projector(size, self.model) for size in self.voxel_sizes])

    def render(self) -> Array:
        """[view, channel, row, column], where the back end works: the integrals, plain and by nearness."""
        sources, level = self.sources, self.level
        images = zeros((len(self), 2, *level.features.shape), level.placed(self.structure.backend)[1])
        projectors = self.projectors()
        for projector in dict.fromkeys(projectors):
            some = np.flatnonzero(projectors == projector)
            poses = self.rotations[some], sources[some], self.intrinsics[some]
            projections = Projections(*poses, level.size, self.table_axis, level.pixel_spacing)
            images[some] = projector.integrate(projections, with_nearness=True)
        return images * like(self.polarities, images)[:, None, None, None]

    def moved(self, steps: np.ndarray) -> "Views":
        """Each step is a rotation vector about the pivot, a shift and, if seventh, the log of a zoom.

        They move the CT in the camera's frame. The shift is a share of the pivot's depth. The zoom multiplies
        that depth and the focal length together.
        """
        zooms = np.exp(steps[:, 6:].sum(axis=1))
        sdds = zooms * self.intrinsics[:, 1, 1] * self.level.pixel_spacing[1]
        zooms[(sdds < _SDD_RANGE[0]) | (sdds > _SDD_RANGE[1])] = 1
        places, intrinsics = self.places + self.places[:, 2:] * steps[:, 3:6], self.intrinsics.copy()
        places[:, 2] *= zooms
        intrinsics[:, :, :2] *= zooms[:, None, None]
        rotations = Rotation.from_rotvec(steps[:, :3]).as_matrix() @ self.rotations
        return replace(self, rotations=rotations, places=places, intrinsics=intrinsics)

    def steps_from(self, leads: "Views", parameters: int) -> np.ndarray:
        """The matrices that turn steps of the `leads` into the same motions of the CT in these views."""
        own_from_lead = self.rotations @ leads.rotations.mT
        links = np.tile(np.eye(parameters), (len(self), 1, 1))
        links[:, :3, :3] = own_from_lead
        links[:, 3:6, 3:6] = own_from_lead * (leads.places[:, 2] / self.places[:, 2])[:, None, None]
        return links

    def posed(self, cameras: Sequence[Camera]) -> list[Camera]:
        """These cameras of the stored image, at the views' poses."""
        stored = np.linalg.solve(self.level.own_from_stored, self.intrinsics)
        return [
            replace(camera, rotation=rotation, source=source, intrinsics=intrinsics)
            for camera, rotation, source, intrinsics in zip(
                cameras, self.rotations, self.sources, stored, strict=True
            )
        ]


def views_of(
    candidates: Sequence[Candidate], structure: Structure, levels: Sequence[TargetLevel]
) -> Iterator[tuple[np.ndarray, list[Views]]]:
    """Groups of candidates that can be worked on together: their indices, and their views.

    There are views for each X-ray and then, if the candidates heed bone, views of the bones for each.
    """
    pivots = np.array([structure.centre_in_view(candidate.camera) for candidate in candidates])
    groups = defaultdict(list)
    for index, candidate in enumerate(candidates):
        parts = tuple(
            _shadowed_part(structure, level, camera, pivots[index])
            for level, camera in zip(levels, candidate.cameras, strict=True)
        )
        groups[candidate.model, candidate.heeds_bone, candidate.camera.table_axis, parts].append(index)
    for (model, heeds_bone, table_axis, parts), indices in groups.items():
        views = []
        for xray, level in enumerate(parts):
            rotations, sources, stored, *_ = Projections.of([candidates[n].cameras[xray] for n in indices])
            places = (rotations @ (pivots[indices] - sources)[..., None])[..., 0]
            polarities = np.array([candidates[n].polarities[xray] for n in indices], np.float32)
            intrinsics = level.own_from_stored @ stored
            pixels = np.maximum(places[:, 2], structure.radius / 4) / intrinsics[:, 1, 1]
            poses = rotations, places, intrinsics, pivots[indices]
            views.append(Views(structure, level, model, table_axis, *poses, polarities, pixels))
        views += [replace(each, model="bone") for each in views if heeds_bone]
        # Made here, each is made once and on all cores.
        for each in views:
            each.projectors()
        yield np.array(indices), views


def _shadowed_part(
    structure: Structure, level: TargetLevel, camera: Camera, pivot: np.ndarray
) -> TargetLevel:
    """The level or, where the CT's shadow is a small part of it, only that part."""
    scale, offset = np.diag(level.own_from_stored)[:2], level.own_from_stored[:2, 2]
    depth = max(float(camera.depth(pivot)), structure.radius / 4)
    across = structure.width / depth * camera.intrinsics[1, 1] * scale[1]
    if across >= min(level.size) / 2:
        return level
    shadow, margin = camera.project(structure.points) * scale + offset, _SHADOW_MARGIN + across / 8
    return level.part(shadow.min(axis=0) - margin, shadow.max(axis=0) + margin)

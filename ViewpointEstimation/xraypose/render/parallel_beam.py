"""A camera read as a parallel beam."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from xraypose.errors import InputError
from xraypose.geometry.camera import Camera
from xraypose.geometry.volume import Volume

# With less drift than this, the voxel-wide ramp that interpolation makes of a face shows against its step.
_STEP_VOXELS = 2


class ParallelBeam(NamedTuple):
    """Rays along the camera's axis. They meet the cone's rays in the plane through the CT's centre."""

    ras_steps: np.ndarray
    """3x3. Its columns are the RAS steps of one column, one row, and one millimetre along the beam."""
    centre_pixel: np.ndarray
    """The (column, row) of the CT's centre."""

    @classmethod
    def through(cls, ct: Volume, camera: Camera) -> "ParallelBeam":
        centre = ct.centre
        if not camera.front_is_known:
            camera = camera.facing(centre)
        depth = camera.depth(centre)
        if depth < 1e-3:
            raise InputError(
                "a parallel view takes its scale from the CT's centre, which is not in front of the source"
            )
        # A localizer's rays are parallel along the table already, at the scale of its detector.
        depths = [camera.sdd if axis == camera.table_axis else depth for axis in (0, 1)]
        steps = np.column_stack([camera.ray_from_pixel[:, :2] * depths, camera.rotation[2]])
        return cls(steps, camera.project(centre))


def drift_of_rays(size: np.ndarray, ijk_from_beam: np.ndarray) -> np.ndarray:
    """The voxels that a ray moves along i, j and k on its way through a volume of this size."""
    along = np.abs(ijk_from_beam[:, 2])
    return along / (along / size).max()


def face_gain(
    size: np.ndarray,
    ijk_from_beam: np.ndarray,
    centre_pixel: np.ndarray,
    image_size: ArrayLike,
    drift: np.ndarray,
) -> np.ndarray | None:
    """[row, column] factors that turn the ramp at each face seen edge on, if any is, back into a step."""
    gain = None
    for axis in np.flatnonzero((drift < _STEP_VOXELS) & (drift < size / 4)):
        across, down = (
            (step * (np.arange(count) - centre)).astype(np.float32)
            for step, count, centre in zip(
                ijk_from_beam[axis], np.asarray(image_size), centre_pixel, strict=False
            )
        )
        inside, slant = float(size[axis] / 2) - np.abs(across + down[:, None]), float(drift[axis])
        step = (0.5 + inside / max(slant, 1e-3)).clip(0, 1)
        ratio = step / (0.5 + inside / (slant**2 + 1) ** 0.5).clip(1e-3, 1)
        gain = ratio if gain is None else gain * ratio
    return gain

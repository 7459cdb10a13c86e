"""The pinhole camera: an X-ray source and its detector. See docs/frames.md."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import rq
from scipy.spatial.transform import Rotation

from xraypose.errors import InputError
from xraypose.geometry.rotations import CArmAngles, c_arm_from_rotation, named_view, rotation_from_c_arm
from xraypose.geometry.volume import transform_points

MAX_IMAGE_SIDE = 16384


def _numbers(name: str, value: ArrayLike, shape: tuple[int, ...], *, positive: bool = False) -> np.ndarray:
    """A read-only copy of `value`, checked."""
    count = (
        f"{'x'.join(map(str, shape)) or 'a'} {'positive' if positive else 'finite'} number{'s' * bool(shape)}"
    )
    try:
        array = np.array(value, dtype=float)
    except (TypeError, ValueError):
        array = np.array(np.nan)
    if array.shape != shape or not np.isfinite(array).all() or (positive and (array <= 0).any()):
        raise InputError(f"{name} must be {count}, not {' '.join(str(value).split())[:80]}")
    array.flags.writeable = False
    return array


@dataclass(frozen=True, eq=False)
class Camera:
    """Where an X-ray was taken from, and how its pixels lie. Make one with a `from_` constructor.

    The camera frame has z from source to detector and y towards higher rows. x points towards higher
    columns, or towards lower ones if the image is mirrored. Pixels are (column, row), centres at integers.
    """

    rotation: np.ndarray
    """Camera from RAS: 3x3, determinant +1."""
    source: np.ndarray
    """RAS millimetres."""
    intrinsics: np.ndarray
    """Pixels from camera directions: 3x3, upper triangular, its first entry negative if mirrored."""
    image_size: tuple[int, int]
    """Columns, rows."""
    pixel_spacing: tuple[float, float]
    """Millimetres per column and per row, at the detector."""
    table_axis: int | None = field(default=None, kw_only=True)
    """For a CT localizer, the pixel axis (0 for columns, 1 for rows) along which the table moved.

    The rays are parallel along it and fan out across it. `project` and the cone-beam renderer honour that;
    `source` is the source's place at the principal point, and `projection` the pinhole that stands there.
    """
    front_is_known: bool = field(default=True, repr=False)
    """False for a camera from a bare matrix, whose sign may be arbitrary; see `facing`."""

    def __post_init__(self) -> None:
        size = _numbers("image_size", self.image_size, (2,), positive=True)
        if (size % 1).any() or size.max() > MAX_IMAGE_SIDE:
            raise InputError(
                f"image_size must be whole numbers up to {MAX_IMAGE_SIDE}, not {self.image_size}"
            )
        rotation = _numbers("rotation", self.rotation, (3, 3))
        if np.abs(rotation @ rotation.T - np.eye(3)).max() > 1e-4 or np.linalg.det(rotation) < 0:
            raise InputError("rotation must be orthonormal with determinant +1; a mirror is a separate flag")
        spacing = _numbers("pixel_spacing", self.pixel_spacing, (2,), positive=True)
        self.__dict__.update(
            rotation=rotation,
            source=_numbers("source", self.source, (3,)),
            intrinsics=_numbers("intrinsics", self.intrinsics, (3, 3)),
            image_size=(int(size[0]), int(size[1])),
            pixel_spacing=tuple(spacing.tolist()),
        )

    @classmethod
    def from_pose(
        cls,
        rotation: Rotation | ArrayLike,
        source: ArrayLike,
        *,
        sdd: float,
        image_size: tuple[int, int],
        pixel_spacing: tuple[float, float],
        principal_point: tuple[float, float] | None = None,
        mirrored: bool = False,
    ) -> "Camera":
        """From a camera-from-RAS rotation (scipy's or a matrix) and a source `sdd` mm from the detector.

        The principal point is the pixel nearest the source; by default, the middle of the image.
        """
        spacing = _numbers("pixel_spacing", pixel_spacing, (2,), positive=True)
        fx, fy = _numbers("sdd", sdd, (), positive=True) / spacing
        middle = (_numbers("image_size", image_size, (2,)) - 1) / 2
        cx, cy = middle if principal_point is None else _numbers("principal_point", principal_point, (2,))
        intrinsics = np.array([[-fx if mirrored else fx, 0, cx], [0, fy, cy], [0, 0, 1]])
        matrix = rotation.as_matrix() if isinstance(rotation, Rotation) else np.asarray(rotation)
        return cls(matrix, np.asarray(source), intrinsics, image_size, pixel_spacing)

    @classmethod
    def from_c_arm(
        cls,
        primary: float,
        secondary: float = 0.0,
        roll: float = 0.0,
        *,
        isocentre: ArrayLike,
        sod: float = 750.0,
        sdd: float = 1000.0,
        image_size: tuple[int, int] = (512, 512),
        pixel_spacing: tuple[float, float] = (1.0, 1.0),
        principal_point: tuple[float, float] | None = None,
        mirrored: bool = False,
    ) -> "Camera":
        """From C-arm angles in degrees (see `CArmAngles`), with the source `sod` mm from a RAS isocentre."""
        rotation = rotation_from_c_arm(_numbers("the angles", (primary, secondary, roll), (3,))).as_matrix()
        return cls.from_pose(
            rotation,
            _numbers("isocentre", isocentre, (3,)) - _numbers("sod", sod, (), positive=True) * rotation[2],
            sdd=sdd,
            image_size=image_size,
            pixel_spacing=pixel_spacing,
            principal_point=principal_point,
            mirrored=mirrored,
        )

    @classmethod
    def from_view(cls, name: str, **geometry: object) -> "Camera":
        """From AP, PA, left-lateral or right-lateral, with the keywords of `from_c_arm`."""
        return cls.from_c_arm(*named_view(name), **geometry)  # type: ignore[arg-type]

    @classmethod
    def from_projection(
        cls,
        matrix: ArrayLike,
        image_size: tuple[int, int],
        pixel_spacing: tuple[float, float],
        *,
        mirrored: bool | None = None,
    ) -> "Camera":
        """From a 3x4 matrix of any scale or sign that takes RAS to pixels.

        A negated matrix also describes a mirrored camera that looks the other way. `mirrored` settles
        which is meant. Without it the sign is taken as given, until a renderer turns the camera to its CT.
        """
        projection = _numbers("projection", matrix, (3, 4))
        if np.linalg.matrix_rank(projection[:, :3]) < 3:
            raise InputError("projection has no source point: its first three columns are singular")
        if mirrored is not None and (np.linalg.slogdet(projection[:, :3]).sign < 0) != mirrored:
            projection = -projection
        intrinsics, rotation = rq(projection[:, :3])
        signs = np.sign(np.diag(intrinsics))
        signs[0] = np.sign(np.linalg.det(rotation)) * signs[1] * signs[2]
        intrinsics, rotation = intrinsics * signs, signs[:, None] * rotation
        source = -np.linalg.solve(projection[:, :3], projection[:, 3])
        intrinsics /= intrinsics[2, 2]
        return cls(rotation, source, intrinsics, image_size, pixel_spacing, mirrored is not None)

    @property
    def mirrored(self) -> bool:
        return bool(self.intrinsics[0, 0] < 0)

    @property
    def sdd(self) -> float:
        """Source to detector, in mm: the mean of the two, if the focal lengths and the spacing disagree."""
        return float(np.mean(np.abs(np.diag(self.intrinsics)[:2]) * self.pixel_spacing))

    @property
    def principal_point(self) -> tuple[float, float]:
        return float(self.intrinsics[0, 2]), float(self.intrinsics[1, 2])

    @property
    def orientation(self) -> Rotation:
        """`rotation` as scipy's, for its Euler (`as_euler`) and axis-angle (`as_rotvec`) forms."""
        return Rotation.from_matrix(self.rotation.copy())

    @property
    def quaternion(self) -> np.ndarray:
        """`rotation` as (x, y, z, w), with w not negative."""
        return self.orientation.as_quat(canonical=True)

    @property
    def c_arm_angles(self) -> CArmAngles:
        return c_arm_from_rotation(self.orientation)

    @property
    def camera_from_ras(self) -> np.ndarray:
        """Rigid, 4x4."""
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = self.rotation, -self.rotation @ self.source
        return matrix

    @property
    def radiograph_from_ras(self) -> np.ndarray:
        """Rigid, 4x4, into the frame in which pixel (column, row) is at (column * dx, row * dy, 0)."""
        side = -1.0 if self.mirrored else 1.0
        radiograph_from_camera = np.diag([side, 1.0, side, 1.0])
        radiograph_from_camera[:3, 3] = (
            *np.multiply(self.principal_point, self.pixel_spacing),
            -side * self.sdd,
        )
        return radiograph_from_camera @ self.camera_from_ras

    @property
    def projection(self) -> np.ndarray:
        """3x4, RAS to pixels. The third coordinate is the depth in front of the source, in mm."""
        return self.intrinsics @ self.camera_from_ras[:3]

    @cached_property
    def ray_from_pixel(self) -> np.ndarray:
        """3x3, from (column, row, 1) to the RAS direction of its ray, scaled to 1 mm of depth."""
        return self.rotation.T @ np.linalg.inv(self.intrinsics)

    def project(self, points: ArrayLike) -> np.ndarray:
        """The (column, row) of RAS points of shape (..., 3)."""
        homogeneous = transform_points(self.projection, np.asarray(points))
        pixels = homogeneous[..., :2] / homogeneous[..., 2:]
        if (axis := self.table_axis) is not None:
            along = (np.asarray(points) - self.source) @ self.rotation[axis]
            pixels[..., axis] = self.intrinsics[axis, 2] + self.intrinsics[axis, axis] * along / self.sdd
        return pixels

    def depth(self, points: ArrayLike) -> np.ndarray:
        """Millimetres in front of the source, along z, of RAS points of shape (..., 3)."""
        return (np.asarray(points) - self.source) @ self.rotation[2]

    def pixel_size_at(self, point: ArrayLike) -> float:
        """A pixel's shorter side in mm, at the depth of a RAS point; negative behind the source."""
        return float(self.depth(point) / np.abs(np.diag(self.intrinsics)[:2]).max())

    def sees(self, points: ArrayLike) -> np.ndarray:
        """Whether each RAS point casts its shadow on the image."""
        pixels, inside = self.project(points), self.depth(points) > 0
        for axis, count in enumerate(self.image_size):
            inside &= np.abs(pixels[..., axis] - (count - 1) / 2) <= count / 2
        return inside

    def facing(self, point: ArrayLike) -> "Camera":
        """Of the two cameras that share this projection up to sign, the one with a RAS point in front."""
        mirrored = self.mirrored != bool(self.depth(point) < 0)
        return Camera.from_projection(self.projection, self.image_size, self.pixel_spacing, mirrored=mirrored)

    def with_mirror(self, mirrored: bool) -> "Camera":
        """The same pose, with the image mirrored about the principal point or not."""
        return self if mirrored == self.mirrored else replace(self, intrinsics=self.intrinsics * [-1, 1, 1])

    def cropped(self, origin: tuple[int, int], image_size: tuple[int, int]) -> "Camera":
        """The same pixels, from the (column, row) `origin` on; it may lie outside the image."""
        if origin == (0, 0) and image_size == self.image_size:
            return self
        offset = [[0, 0, origin[0]], [0, 0, origin[1]], [0, 0, 0]]
        return replace(self, intrinsics=self.intrinsics - offset, image_size=image_size)

    def resized(self, image_size: tuple[int, int]) -> "Camera":
        """The same source and field of view, cut into another number of pixels."""
        sx, sy = np.divide(image_size, self.image_size)
        new_from_old = np.array([[sx, 0, (sx - 1) / 2], [0, sy, (sy - 1) / 2], [0, 0, 1]])
        spacing = (self.pixel_spacing[0] / sx, self.pixel_spacing[1] / sy)
        return replace(
            self, intrinsics=new_from_old @ self.intrinsics, image_size=image_size, pixel_spacing=spacing
        )

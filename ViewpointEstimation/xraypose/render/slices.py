"""Line integrals along grids of rays, as sums of resampled slices. All in the volume's index space."""

from typing import NamedTuple

import numpy as np

from xraypose.geometry.volume import Volume
from xraypose.render.kernel import Stack, kernel_for
from xraypose.threads import free_cores, map_on_cores

AXIS_ORDERS = ([0, 2, 1], [1, 2, 0], [2, 0, 1])
"""For each of i, j and k as the axis to cut across: that axis, the slices' rows, the slices' columns."""

_SAMPLES_AT_ONCE = 3_000_000


class RayGrids(NamedTuple):
    """For some views of a batch, a grid of rays each, and where their pixels lie on it."""

    axis: int
    """The axis that the volume is cut across."""
    views: np.ndarray
    sources: np.ndarray
    """Where along the axis the rays start."""
    forward: np.ndarray
    """1 or -1: their direction along it."""
    lines: np.ndarray
    """(n, 2, 4). Ray r of the rows, or of the columns, crosses slice s at `a + b r + (c + d r) s`."""
    counts: np.ndarray
    """(n, 2): rows and columns of rays."""
    grid_from_pixel: np.ndarray
    """(n, 3, 4), as `Kernel.warp` takes it. The third coordinate is the slices passed per mm of depth."""
    pixels: np.ndarray | None = None
    """The pixels that these rays serve, if not all."""


def distances_ahead(sources: np.ndarray, forward: np.ndarray, count: int) -> np.ndarray:
    """(n, 2): from the source to the near and far faces of the slices of which any part lies ahead of it."""
    own = np.floor(sources + 0.5)
    faces = np.where(forward > 0, [own - 0.5, 0 * own + count], [own + 0.5, 0 * own - 1])
    return (faces.clip(-0.5, count - 0.5) - sources).T


class Slices:
    """One float32 volume, ready to be cut across any of its axes."""

    def __init__(self, volume: Volume, backend: str) -> None:
        self.volume, self.backend = volume, backend
        self.size = volume.size
        self.ijk_from_ras = np.linalg.inv(volume.ras_from_ijk)
        self._kernel = kernel_for(backend)
        self._columns: dict[int, np.ndarray] = {}

    def add_to(self, images: np.ndarray, grids: RayGrids) -> None:
        """Add the integrals over depth to `images` [view, channel, row, column].

        A second channel takes the integral of the values divided by their depth in mm.
        """
        stack, size = self._stack(grids.axis), (images.shape[3], images.shape[2])
        slices = np.arange(self.size[grids.axis])
        ahead = ((slices - grids.sources[:, None]) * grids.forward[:, None]).astype(np.float32)
        in_front = (ahead + 0.5).clip(0, 1)
        weights = np.stack([in_front, in_front / ahead.clip(1)][: images.shape[1]], axis=1)
        lines, grid_from_pixel = grids.lines.astype(np.float32), grids.grid_from_pixel.astype(np.float32)
        columns, rows = np.arange(size[0], dtype=np.float32), np.arange(size[1], dtype=np.float32)[:, None]
        samples = grids.counts.prod(axis=1) * len(slices)

        def add(some: np.ndarray) -> None:
            runs = free_cores() if samples[some].max() > _SAMPLES_AT_ONCE else 1
            first, *others = map_on_cores(
                lambda run: self._kernel.sum_slices(
                    stack,
                    lines[some],
                    grids.counts[some],
                    weights[some] * (slices * runs // len(slices) == run),
                ),
                range(runs),
            )
            warped = self._kernel.warp(sum(others, first), grid_from_pixel[some], size)
            per_column, per_row, constant, _ = grid_from_pixel[some, 2].T[..., None, None]
            warped[:, 0] /= (per_column * columns + (per_row * rows + constant)).clip(1e-9)
            images[grids.views[some]] += warped if grids.pixels is None else warped * grids.pixels

        # Grids that go together are padded to one size, so like is put with like.
        order = np.argsort(grids.counts[:, 1], kind="stable")
        parts = min(len(order), -(-samples.sum() // _SAMPLES_AT_ONCE))
        map_on_cores(add, np.array_split(order, parts))

    def _stack(self, axis: int) -> Stack:
        _, rows, columns = AXIS_ORDERS[axis]
        if rows not in self._columns:
            voxels = np.ascontiguousarray(np.moveaxis(self.volume.voxels, 2 - rows, 2), np.float32)
            self._columns[rows] = voxels.reshape(-1, voxels.shape[2])
        steps = (int(self.size[columns]), 1) if axis > columns else (1, int(self.size[axis]))
        return Stack(self._columns[rows], *steps, int(self.size[columns]))

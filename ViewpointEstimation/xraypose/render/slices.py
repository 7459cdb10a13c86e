"""Line integrals along a grid of rays, as a sum of resampled slices. All in the volume's index space."""

from typing import NamedTuple

import numpy as np

from xraypose.geometry.volume import Volume
from xraypose.render.kernel import Kernel, Taps, kernel_type
from xraypose.threads import CORES, map_on_cores

AXIS_ORDERS = ([0, 2, 1], [1, 2, 0], [2, 1, 0])
"""For each of i, j and k as the axis to cut across: that axis, the slices' rows, the slices' columns."""

# Resolves depth well enough for a derivative: what is lost is 1/36 of its variance.
_DEPTH_SLABS = 6
_SAMPLES_WORTH_THREADS = 1_500_000


class RayLine(NamedTuple):
    """The rays of one row or column of the grid, as seen along one axis of the slices."""

    starts: np.ndarray | np.float32
    """Their position in the slice through the source."""
    slopes: np.ndarray
    """Their move per slice."""


def _taps(rays: RayLine, distances: np.ndarray, count: int) -> Taps:
    """Where the rays cross each slice, along an axis of `count` voxels."""
    position = distances[:, None] * rays.slopes
    position += rays.starts
    # The share of each step that is inside the volume keeps edge voxels at their full thickness.
    share = np.abs(position - np.float32((count - 1) / 2))
    np.subtract(np.float32(count / 2), share, out=share)
    share /= np.maximum(np.abs(rays.slopes), np.float32(1e-3))
    share += np.float32(0.5)
    share.clip(0, 1, out=share)
    position.clip(0, count - 1, out=position)
    below = np.floor(np.minimum(position, np.float32(count - 2)))
    position -= below
    position *= share
    share -= position
    return Taps(below.astype(np.int32), share, position)


class Slices:
    """One float32 volume, ready to be cut across any of its axes."""

    def __init__(self, volume: Volume, backend: str) -> None:
        self.volume, self.backend = volume, backend
        self.size = volume.size
        self.ijk_from_ras = np.linalg.inv(volume.ras_from_ijk)
        self._kernel_type = kernel_type(backend)
        self._kernels: dict[bool, Kernel] = {}

    def ahead(self, axis: int, source: float, forward: int) -> range:
        """The slices across `axis` of which any part lies `forward` (1 or -1) of the source."""
        count, own = int(self.size[axis]), int(np.floor(source + 0.5))
        return range(max(own, 0), count) if forward > 0 else range(min(own + 1, count))

    def integrate(
        self, axis: int, source: float, forward: int, rows: RayLine, columns: RayLine, beam: np.ndarray | None
    ) -> list[np.ndarray]:
        """The integral [row, column] along each ray, from the slice position `source` onwards.

        Given the RAS direction `beam` along which depth is measured, a second image holds the integral of
        the values divided by their depth in mm.
        """
        order, ahead = AXIS_ORDERS[axis], self.ahead(axis, source, forward)
        distances = np.arange(ahead.start - source, ahead.stop - source - 0.5).astype(np.float32)
        row_taps = _taps(rows, distances, self.size[order[1]])
        column_taps = _taps(columns, distances, self.size[order[2]])
        first = 0 if forward > 0 else -1
        if (share_in_front := 0.5 + forward * distances[first]) < 1:
            row_taps.low[first] *= share_in_front
            row_taps.high[first] *= share_in_front
        slab_size = None if beam is None else -(-len(distances) // _DEPTH_SLABS)
        slabs = self._sum(axis, ahead.start, row_taps, column_taps, slab_size)

        ras_steps = self.volume.ras_from_ijk[:3, order]
        gram, down, across = (
            (ras_steps.T @ ras_steps).astype(np.float32),
            rows.slopes[:, None],
            columns.slopes,
        )
        length = 2 * gram[1, 2] * down + (2 * gram[0, 2] + gram[2, 2] * across)
        length *= across
        length += gram[0, 0] + down * (2 * gram[0, 1] + gram[1, 1] * down)
        np.sqrt(length, out=length)
        images = [slabs.sum(axis=0) * length]
        if beam is not None and slab_size is not None:
            middles = np.minimum(
                distances[::slab_size] + (slab_size - 1) / 2, (distances[::slab_size] + distances[-1]) / 2
            )
            depth_steps = (beam @ ras_steps).astype(np.float32)
            depth_per_slice = np.abs(depth_steps[0] + depth_steps[1] * down + depth_steps[2] * across)
            nearness = np.einsum("s,src->rc", 1 / np.maximum(np.abs(middles), 1), slabs)
            images.append(nearness * length / np.maximum(depth_per_slice, np.float32(1e-6)))
        return images

    def _sum(self, axis: int, first: int, rows: Taps, columns: Taps, slab_size: int | None) -> np.ndarray:
        """Sums of runs of slices, each `slab_size` long or, if that is None, as long as suits the cores."""
        # Kernels read along rows, so cutting across i takes a transposed copy.
        transposed = axis == 0
        if transposed not in self._kernels:
            voxels = self.volume.voxels.transpose(0, 2, 1) if transposed else self.volume.voxels
            self._kernels[transposed] = self._kernel_type(np.ascontiguousarray(voxels, np.float32))
        kernel, array_axis, count = self._kernels[transposed], int(axis != 2), len(rows.index)
        if rows.index.size * columns.index.shape[1] < _SAMPLES_WORTH_THREADS:
            return kernel.sum_slices(array_axis, first, rows, columns, slab_size or count)
        run = slab_size or -(-count // CORES)

        def sum_run(start: int) -> np.ndarray:
            some_rows, some_columns = (
                Taps(*(a[start : start + run] for a in taps)) for taps in (rows, columns)
            )
            return kernel.sum_slices(array_axis, first + start, some_rows, some_columns, run)

        return np.concatenate(map_on_cores(sum_run, range(0, count, run)))

"""Line integrals along grids of rays, as sums of resampled slices. All in the volume's index space."""

from functools import partial
from typing import NamedTuple

import numpy as np

from xraypose.geometry.volume import Volume
from xraypose.render.arrays import Array, as_numpy, counting, library_of, like
from xraypose.render.kernel import SPARE_VALUES, Stack, kernel_for
from xraypose.render.pyramid import Density
from xraypose.threads import CORES, free_cores, map_on_cores

AXIS_ORDERS = ([0, 2, 1], [1, 2, 0], [2, 0, 1])
"""For each of i, j and k as the axis to cut across: that axis, the slices' rows, the slices' columns."""

_SAMPLES_WORTH_A_THREAD = 3_000_000
_BAND_PIXELS = 100_000
# Softening a box's edge by this share of the rays' spacing keeps it from jumping from one ray to the next.
_BOX_RAMP = 0.5
# The weight of each neighbouring ray that undoes the blur of the bilinear warp, up to the pixels' own limit.
_DEBLUR = 0.16


class RayGrids(NamedTuple):
    """For some views of a batch, a grid of rays each, and where their pixels lie on it."""

    axis: int
    """The axis that the volume is cut across."""
    views: np.ndarray
    sources: Array
    """Where along the axis the rays start."""
    forward: np.ndarray
    """1 or -1: their direction along it."""
    lines: Array
    """(n, 2, 4). Ray r of the rows, or of the columns, crosses slice s at `a + b r + (c + d r) s`."""
    counts: np.ndarray
    """(n, 2): rows and columns of rays."""
    grid_from_pixel: Array
    """(n, 3, 4), as `Kernel.warp` takes it. The third coordinate is the slices passed per mm of depth."""
    pixels: np.ndarray | None = None
    """The pixels that these rays serve, if not all."""


def distances_ahead(sources: np.ndarray, forward: np.ndarray, count: int) -> np.ndarray:
    """(n, 2): from the source to the near and far faces of the slices of which any part lies ahead of it."""
    near = np.floor(sources + 0.5) - forward / 2
    return np.stack([near, forward * count], axis=1).clip(-0.5, count - 0.5) - sources[:, None]


class Slices:
    """`density` of one volume, ready to be cut across any of its axes.

    The voxels may be a tensor, for the torch back end. They are then taken as they are, and where they are.
    """

    def __init__(self, volume: Volume, backend: str, density: Density = np.asarray) -> None:
        self.volume, self.backend, self.density = volume, backend, density
        self.size = volume.size
        self.ijk_from_ras = np.linalg.inv(volume.ras_from_ijk)
        self._kernel = kernel_for(backend)
        self._columns: dict[int, Array] = {}
        is_tensor = library_of(volume.voxels) is not np
        self.model = volume.voxels if is_tensor else self._kernel.place(np.zeros(0, np.float32))
        """An array of the kind that the images must be."""

    def in_index_space(self, rotations: Array, sources: Array) -> tuple[Array, Array]:
        """The steps in (i, j, k) of a millimetre along each camera axis, as columns, and the sources."""
        ijk_from_ras = like(self.ijk_from_ras[:3], sources)
        return ijk_from_ras[:, :3] @ rotations.mT, sources @ ijk_from_ras[:, :3].T + ijk_from_ras[:, 3]

    def add_to(self, images: Array, grids: RayGrids, smooth: bool) -> None:
        """Add the integrals over depth to `images` [view, channel, row, column]; see `Projector`."""
        xp, kernel, count = library_of(grids.lines), self._kernel, int(self.size[grids.axis])
        stack = self._stack(grids.axis)
        ahead = (counting(0, count, grids.lines) - grids.sources[:, None]) * like(
            grids.forward[:, None], grids.lines
        )
        in_front = (ahead + 0.5).clip(0, 1)
        weights = xp.stack([in_front, in_front / ahead.clip(1, None)][: images.shape[1]], axis=1)
        spacings = np.abs(as_numpy(grids.lines)[..., 1::2] @ [[1], [count / 2]])
        ramps = np.ones_like(spacings) if smooth else _BOX_RAMP * spacings
        lines = xp.concatenate([grids.lines, like(ramps, grids.lines)], axis=2)
        samples = grids.counts.prod(axis=1) * count * kernel.WANTS_THREADS

        def summed(some: np.ndarray) -> Array:
            if samples[some].max() < _SAMPLES_WORTH_A_THREAD:
                return kernel.sum_slices(stack, lines[some], grids.counts[some], weights[some])
            runs = np.arange(count) * free_cores() // count == np.arange(free_cores())[:, None]
            first, *others = map_on_cores(
                lambda run: kernel.sum_slices(stack, lines[some], grids.counts[some], weights[some] * run),
                runs,
            )
            for other in others:
                first += other
            return first

        def add(some: np.ndarray) -> None:
            sums = summed(some) if smooth else self._sharpened(summed(some))
            map_on_cores(partial(self._add_band, images, grids, some, sums), self._bands(images))

        # Grids that go together are padded to one size, so like is put with like.
        order = np.argsort(grids.counts[:, 1], kind="stable")
        map_on_cores(
            add, np.array_split(order, min(len(order), 1 + samples.sum() // _SAMPLES_WORTH_A_THREAD))
        )

    def _bands(self, images: Array) -> list[slice]:
        """Of rows. Work on a band stays in the cache, and asks the system for no fresh memory."""
        rows, columns = images.shape[2:]
        height = max(1, _BAND_PIXELS // columns) if self._kernel.WANTS_THREADS else rows
        return [slice(top, min(top + height, rows)) for top in range(0, rows, height)]

    def _sharpened(self, sums: Array) -> Array:
        if len(bands := self._bands(sums)) == 1:
            return _deblurred(sums)
        sharp = np.empty_like(sums)

        def fill(band: slice) -> None:
            above = min(band.start, 1)
            with_neighbours = sums[:, :, band.start - above : band.stop + 1].copy()
            sharp[:, :, band] = _deblurred(with_neighbours)[:, :, above : above + band.stop - band.start]

        map_on_cores(fill, bands)
        return sharp

    def _add_band(self, images: Array, grids: RayGrids, some: np.ndarray, sums: Array, band: slice) -> None:
        size, grid_from_band = (images.shape[3], band.stop - band.start), grids.grid_from_pixel[some]
        if band.start:
            grid_from_band = grid_from_band + band.start * grid_from_band[..., [3, 0, 1, 0]] * (1, 0, 1, 0)
        grid_from_band = like(grid_from_band, images)
        warped = self._kernel.warp(sums, grid_from_band, size)
        per_column, per_row, constant, _ = grid_from_band[:, 2].T[..., None, None]
        columns, rows = counting(0, size[0], images), counting(0, size[1], images)[:, None]
        warped[:, 0] /= (per_column * columns + (per_row * rows + constant)).clip(1e-9, None)
        if grids.pixels is not None:
            warped = warped * like(grids.pixels[band], images)
        images[grids.views[some], :, band] += warped

    def _stack(self, axis: int) -> Stack:
        _, rows, columns = AXIS_ORDERS[axis]
        if rows not in self._columns:
            self._columns[rows] = self._with_last(rows)
        steps = (int(self.size[columns]), 1) if axis > columns else (1, int(self.size[axis]))
        return Stack(self._columns[rows], *steps, int(self.size[columns]))

    def _with_last(self, axis: int) -> Array:
        """The values with that axis last, and the other two as one."""
        xp, height = library_of(self.volume.voxels), int(self.size[axis])
        voxels = xp.moveaxis(self.volume.voxels, 2 - axis, 2)
        if xp is not np:
            return voxels.reshape(-1, height).contiguous()
        count = voxels.shape[0] * voxels.shape[1]
        columns = np.zeros((count + -(-SPARE_VALUES // height), height), np.float32)
        planes = columns[:count].reshape(voxels.shape)

        # Plane by plane, the transposing stays in the cache.
        def fill(some: np.ndarray) -> None:
            for n in some:
                planes[n] = self.density(voxels[n])

        map_on_cores(fill, np.array_split(np.arange(len(planes)), CORES))
        return self._kernel.place(columns)


def _deblurred(sums: Array) -> Array:
    """Sharpen in place, by passing amounts between neighbours so that the total stays.

    None gives more than it has, so nothing rings in the air round a body.
    """
    spare = abs(sums) / 4
    pairs = (np.s_[..., :-1, :], np.s_[..., 1:, :]), (np.s_[..., :-1], np.s_[..., 1:])
    flows = [((sums[b] - sums[a]) * _DEBLUR).clip(-spare[b], spare[a]) for a, b in pairs]
    for (a, b), flow in zip(pairs, flows, strict=True):
        sums[a] -= flow
        sums[b] += flow
    return sums

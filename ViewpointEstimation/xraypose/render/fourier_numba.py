"""The Fourier grid's innermost reads as compiled loops, which ask for memory before they need it."""

from typing import Any

import numpy as np

from xraypose.render.compiling import compiled, inlined
from xraypose.render.fourier_grid import FourierGrid
from xraypose.render.fourier_interpolators import UNFADED_LINEAR, Interpolator
from xraypose.render.fourier_plan import BAND, FADE, SlicePlan
from xraypose.render.lanes import prefetch_near

# Samples between asking for memory and reading it.
_AHEAD = 48
_BAND, _FADES = np.float32(BAND), np.float32(2 * FADE)
# Typed constants keep the arithmetic in float32. Unsigned indices spare numba its check for negative ones.
_ZERO, _ONE = np.float32(0), np.float32(1)
_IMAGINARY, _NEXT = np.uint64(1), np.uint64(2)


class CompiledGrid(FourierGrid):
    def slice(self, plan: SlicePlan, interpolator: Interpolator) -> np.ndarray:
        if interpolator is not UNFADED_LINEAR:
            return super().slice(plan, interpolator)
        spectrum = np.zeros(plan.shape, np.complex64)
        steps = np.ascontiguousarray(plan.steps, np.float32)
        _linear_slice(*self._parts(), self.periods, self.first, steps, spectrum.view(np.float32))
        return spectrum

    def _by_sample(self, corners: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return _weighted_sums(*self._parts(), 2 * corners, weights, tuple(range(len(weights))))

    def _parts(self) -> tuple[np.ndarray, int, int]:
        """The grid as real and imaginary parts in turn, and its strides along j and k."""
        return self.flat.view(np.float32), 2 * int(self.strides[1]), 2 * int(self.strides[2])


@inlined
def _prefetch_cell(parts: np.ndarray, at: np.uint64, sj: np.uint64, sk: np.uint64) -> None:
    for start in (at, at + _NEXT):
        prefetch_near(parts, start)
        prefetch_near(parts, start + sj)
        prefetch_near(parts, start + sk)
        prefetch_near(parts, start + sk + sj)


@inlined
def _room(frequency: Any) -> Any:
    return min(max(_BAND - abs(frequency), _ZERO), _FADES)


@inlined
def _bilinear(parts: np.ndarray, at: np.uint64, sj: np.uint64, x: np.float32, y: np.float32) -> np.float32:
    upper = parts[at] + (parts[at + _NEXT] - parts[at]) * x
    lower = parts[at + sj] + (parts[at + sj + _NEXT] - parts[at + sj]) * x
    return upper + (lower - upper) * y


@compiled
def _linear_slice(
    parts: np.ndarray,
    stride_j: int,
    stride_k: int,
    periods: np.ndarray,
    first: np.ndarray,
    steps: np.ndarray,
    spectrum: np.ndarray,
) -> None:
    rows, columns = spectrum.shape[0], spectrum.shape[1] // 2
    corners = np.empty(columns, np.uint32)
    past, weights = np.empty((3, columns), np.float32), np.empty((2, columns), np.float32)
    (di, dj, dk), (pi, pj, pk), (fi, fj, fk) = steps[:, 0], periods, first
    sj, sk = np.uint64(stride_j), np.uint64(stride_k)
    for row in range(rows):
        n = np.float32(row - rows // 2)
        start, stop = 0.0, float(columns)
        for axis in range(3):
            step, offset = abs(steps[axis, 0]) + 1e-12, np.copysign(n, n * steps[axis, 0]) * steps[axis, 1]
            start, stop = max(start, (-_BAND - offset) / step), min(stop, (_BAND - offset) / step + 1)
        if stop <= start:
            continue
        begin, count = np.int32(start), int(stop) - int(start)
        oi, oj, ok = n * steps[0, 1], n * steps[1, 1], n * steps[2, 1]
        # This loop reads nothing from the grid, so it is vectorised.
        for c in range(count):
            m = np.float32(np.int32(begin + c))
            i, j, k = oi + m * di, oj + m * dj, ok + m * dk
            weight = _room(i) * _room(j) * _room(k) / _FADES**3
            i, j, k = i - np.rint(i), j - np.rint(j), k - np.rint(k)
            side = np.copysign(_ONE, i)
            i, j, k = side * i * pi - fi, side * j * pj - fj, side * k * pk - fk
            ci, cj, ck = np.floor(i), np.floor(j), np.floor(k)
            past[0, c], past[1, c], past[2, c] = i - ci, j - cj, k - ck
            weights[0, c], weights[1, c] = weight, weight * side
            corners[c] = 2 * np.int32(ci) + np.int32(cj) * stride_j + np.int32(ck) * stride_k
        for c in range(min(count, _AHEAD)):
            _prefetch_cell(parts, np.uint64(corners[c]), sj, sk)
        line = spectrum[row, 2 * begin :]
        for c in range(count):
            _prefetch_cell(parts, np.uint64(corners[min(c + _AHEAD, count - 1)]), sj, sk)
            at, x, y, z = np.uint64(corners[c]), past[0, c], past[1, c], past[2, c]
            for part in range(2):
                near, far = _bilinear(parts, at, sj, x, y), _bilinear(parts, at + sk, sj, x, y)
                line[2 * c + part] = weights[part, c] * (near + (far - near) * z)
                at += _IMAGINARY


@compiled
def _weighted_sums(
    parts: np.ndarray, stride_j: int, stride_k: int, corners: np.ndarray, weights: np.ndarray, each_tap: tuple
) -> np.ndarray:
    # A tuple's length is part of its type, so the loops over the taps are unrolled.
    taps, sums = len(each_tap), np.empty(len(corners), np.complex64)
    for c in range(len(corners)):
        later = corners[min(c + 2, len(corners) - 1)]
        real = imaginary = _ZERO
        for k in range(taps):
            for j in range(taps):
                offset, weight = k * stride_k + j * stride_j, weights[k, 2, c] * weights[j, 1, c]
                prefetch_near(parts, later + offset)
                prefetch_near(parts, later + offset + 2 * taps - 1)
                at, a, b = np.uint64(corners[c] + offset), _ZERO, _ZERO
                for i in range(taps):
                    a += weights[i, 0, c] * parts[at]
                    b += weights[i, 0, c] * parts[at + _IMAGINARY]
                    at += _NEXT
                real, imaginary = real + weight * a, imaginary + weight * b
        sums[c] = complex(real, imaginary)
    return sums

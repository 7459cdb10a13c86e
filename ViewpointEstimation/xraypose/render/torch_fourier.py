"""Central slices of a CT's Fourier transform in torch, a batch at a time.

Each view's plan, which is its window and its count of samples, is the CPU renderer's. Only what varies
smoothly with the pose is worked out here.
"""

from itertools import product

import numpy as np
import torch
from torch.nn import functional

from xraypose.errors import InputError
from xraypose.geometry.projections import Projections
from xraypose.geometry.volume import Volume
from xraypose.render.arrays import as_numpy, counting, like, zeros
from xraypose.render.fan_beam import sdd_of
from xraypose.render.fourier import FourierRenderer
from xraypose.render.fourier_plan import BAND, FADE, SlicePlan
from xraypose.render.parallel_beam import ParallelBeam
from xraypose.render.pyramid import Density

_NOTHING = SlicePlan((slice(0, 0), slice(0, 0)), np.zeros(2), (1, 1), (0, 0), np.zeros((3, 2)), 0.0, None)


class CubicSpectrum(torch.nn.Module):
    """The slope of a cubic spline is continuous, which the narrower kernels' is not."""

    def __init__(self, ct: Volume, voxel_size: float | None, density: Density) -> None:
        super().__init__()
        renderer = FourierRenderer(ct, "cubic", voxel_size=voxel_size, backend="scipy", density=density)
        self._planner, grid = renderer.projector.planner, renderer.projector.grid
        self._periods, self._first, self._centre = grid.periods, grid.first, ct.centre
        size = grid.periods / renderer.padding
        self._ras_from_ijk = ct.ras_from_ijk[:3, :3] * ct.size / size
        self._centre_to_origin = size // 2 - (size - 1) / 2
        points = grid.flat.view(np.float32).reshape(
            -1, grid.strides[2] // grid.strides[1], grid.strides[1], 2
        )
        self.register_buffer("grid", torch.from_numpy(points).permute(3, 0, 1, 2)[None], persistent=False)

    def forward(self, projections: Projections) -> torch.Tensor:
        beam_from_ras, centre_pixels = self._beams(projections)
        beams = map(ParallelBeam, np.linalg.inv(as_numpy(beam_from_ras)), as_numpy(centre_pixels))
        plans = [self._planner.plan(beam, projections.image_size) or _NOTHING for beam in beams]
        beam_from_ijk = beam_from_ras @ like(self._ras_from_ijk, beam_from_ras)
        origins = centre_pixels + beam_from_ijk[:, :2] @ like(self._centre_to_origin, beam_from_ijk)
        periods, highest = np.array([(plan.periods, plan.highest) for plan in plans]).swapaxes(0, 1)
        scales = torch.linalg.det(beam_from_ijk).abs() / like(periods.prod(axis=1), origins)

        # Each view's own samples, padded to the most that any has.
        most = highest.max(axis=0).tolist()
        across, down = (
            counting(0, most[0] + 1, self.grid),
            counting(-most[1], most[1] + 1, self.grid)[:, None],
        )
        steps = like(beam_from_ijk[:, :2] / like(periods, origins)[..., None], self.grid)[:, :, None, None]
        frequencies = steps[:, 0] * across[:, None] + steps[:, 1] * down[..., None]
        limits = like(highest, self.grid)[..., None, None]
        fade = ((BAND - frequencies.abs()) / (2 * FADE)).clip(0, 1).unbind(3)
        weights = fade[0] * fade[1] * fade[2] * ((across <= limits[:, 0]) & (down.abs() <= limits[:, 1]))
        # The half that is left out holds the conjugates.
        spectra = self._at(frequencies) * (weights * (1 + (across > 0)))

        # Products, unlike an FFT, let each view keep its own period.
        waves = []
        for axis, numbers in enumerate((across, down[:, 0])):
            pixels = counting(0, projections.image_size[axis], origins) - origins[:, axis, None]
            turns = like(pixels / like(periods[:, axis, None], origins), self.grid)[..., None] * numbers
            waves.append(torch.exp(2j * torch.pi * turns.frac()))
        images = (waves[1] @ spectra @ waves[0].mT).real * like(scales, self.grid)[:, None, None]
        return images.clip(0, None) * self._gains(plans, projections.image_size)

    def _beams(self, projections: Projections) -> tuple[torch.Tensor, torch.Tensor]:
        """`ParallelBeam.through` for a batch: the inverses of its `ras_steps`, and its `centre_pixel`."""
        rotations, sources, intrinsics = projections[:3]
        places = (rotations @ (like(self._centre, sources) - sources)[..., None])[..., 0]
        if (places[:, 2] < 1e-3).any():
            raise InputError("a parallel view needs the CT's centre in front of the source")
        depths = [places[:, 2]] * 2
        if projections.table_axis is not None:
            depths[projections.table_axis] = sdd_of(projections)
        pixel_from_camera = intrinsics[:, :2, :2] / torch.stack(depths, dim=1)[:, None]
        centre_pixels = (pixel_from_camera @ places[:, :2, None])[..., 0] + intrinsics[:, :2, 2]
        return torch.cat([pixel_from_camera @ rotations[:, :2], rotations[:, 2:]], dim=1), centre_pixels

    def _at(self, frequencies: torch.Tensor) -> torch.Tensor:
        """`FourierGrid.at` for (..., 3). Two taps make one linear read, so 8 reads do for 64 taps."""
        frequencies = frequencies - frequencies.round()
        side = 1 - 2 * (frequencies[..., :1] < 0)
        position = frequencies * side * like(self._periods, self.grid) - like(self._first, self.grid)
        corner = position.floor()
        past = position - corner
        lower = (5 - 3 * past - 3 * past**2 + 2 * past**3) / 6
        reads = corner - (1 - past) ** 3 / (6 * lower), corner + 1 + past**3 / (6 - 6 * lower)
        per_point = like(2 / (np.array(self.grid.shape[:1:-1]) - 1), self.grid)
        places = [(read * per_point - 1).unbind(3) for read in reads]
        shares = lower.unbind(3), (1 - lower).unbind(3)
        total = zeros((2, *frequencies.shape[:3]), self.grid)
        for i, j, k in product((0, 1), repeat=3):
            place = torch.stack([places[i][0], places[j][1], places[k][2]], dim=3)
            values = functional.grid_sample(self.grid, place[None], align_corners=True)[0]
            total = total + values * (shares[i][0] * shares[j][1] * shares[k][2])
        real, imaginary = total
        return torch.complex(real, imaginary * side[..., 0])

    def _gains(self, plans: list[SlicePlan], size: tuple[int, int]) -> torch.Tensor:
        """Zero outside each view's window, where the image would repeat."""
        bounds = like([[(part.start, part.stop) for part in plan.window] for plan in plans], self.grid)
        rows, columns = (
            (pixels >= bounds[:, axis, :1]) & (pixels < bounds[:, axis, 1:])
            for axis, pixels in enumerate(counting(0, count, self.grid) for count in size[::-1])
        )
        gains = like(rows[:, :, None] & columns[:, None], self.grid)
        for gain, plan in zip(gains, plans, strict=True):
            if plan.face_gain is not None:
                gain[plan.window] = like(plan.face_gain, gain)
        return gains

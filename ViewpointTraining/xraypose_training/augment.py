"""Cuts training images from rendered views, a batch at a time, on the training device.

A roll, a shift or a zoom of an image is a turn of its camera about the source, or a change of its field.
Each is done as that homography, so the label stays exact.
"""

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch.nn import functional

from xraypose.estimate.classify.crops import UPRIGHT_DEGREES
from xraypose.estimate.classify.modes import OPPOSITE
from xraypose_training.networks import blur_matrix
from xraypose_training.settings import Settings
from xraypose_training.views import MARGIN

_ZOOM = 0.1
# A mirrored image is labelled as the opposite view, as which inference reads it.
_MIRRORED_SHARE = 0.1
# Inference turns an image upright for its second look, so that is where accuracy pays.
_UPRIGHT_SHARE = 0.7
_FRAMED_SHARE, _COLLIMATED_SHARE = 0.85, 0.3
_SHADING_KNOTS = 7


class Augmenter:
    def __init__(
        self, settings: Settings, rng: np.random.Generator, device: torch.device, *, even: bool = False
    ) -> None:
        """If `even`, no image is mirrored and every roll is as likely."""
        self._settings, self._rng, self._device = settings, rng, device
        even, self._zoom = even or settings.plain, _ZOOM * (not settings.plain)
        self._mirrored_share = _MIRRORED_SHARE * (settings.views.everything and not even)
        self._upright_share = _UPRIGHT_SHARE * (settings.views.every_roll and not even)
        side = self._side = settings.input_size
        line = (torch.arange(side, device=device) * 2 + 1) / side - 1
        rows, columns = torch.meshgrid(line, line, indexing="ij")
        self._pixels = torch.stack([columns, rows, torch.ones_like(rows)]).flatten(1)
        self._radius = self._pixels[:2].norm(dim=0)
        self._blur = blur_matrix(side, 1.0).to(device)
        knots = torch.linspace(-1, 1, _SHADING_KNOTS, device=device)
        self._spread = torch.exp(-(((line[:, None] - knots) * (_SHADING_KNOTS - 1) / 2) ** 2))
        self._noise = self._tensor(rng.standard_normal(2 * settings.batch_size * side * side))

    def cut(
        self, views: torch.Tensor, rotations: np.ndarray, tangents: np.ndarray, anatomy_shares: np.ndarray
    ) -> tuple[torch.Tensor, np.ndarray]:
        """Images [n, row, column] seen by turned cameras, and those cameras' rotations."""
        rng, count = self._rng, len(views)
        reach = tangents / MARGIN * np.exp(rng.uniform(-self._zoom, self._zoom, count))
        shift = rng.uniform(-1, 1, (count, 2)) * self._settings.shift
        pan = Rotation.from_rotvec(np.pad(shift * (2 * tangents * anatomy_shares)[:, None], ((0, 0), (0, 1))))
        roll = rng.uniform(*self._settings.views.roll, (count, 1))
        upright = rng.random(count) < self._upright_share
        roll[upright] = rng.uniform(-UPRIGHT_DEGREES, UPRIGHT_DEGREES, (upright.sum(), 1))
        new_from_old = (pan * Rotation.from_euler("z", -roll, degrees=True)).as_matrix()
        old_from_new = new_from_old.transpose(0, 2, 1).copy()
        old_from_new[:, :, :2] *= reach[:, None, None]
        old_from_new[:, :2] /= tangents[:, None, None]
        rotations = new_from_old @ rotations
        mirrored = rng.random(count) < self._mirrored_share
        old_from_new[mirrored, :, 0] *= -1
        rotations[mirrored] = OPPOSITE @ rotations[mirrored]
        rays = self._tensor(old_from_new) @ self._pixels
        # Clamping stands in for border padding, which Apple's GPUs lack.
        edge = 1 - 1 / views.shape[-1]
        grid = (rays[:, :2] / rays[:, 2:]).clamp_(-edge, edge).mT.unflatten(1, (self._side, self._side))
        return functional.grid_sample(views[:, None], grid, align_corners=False)[:, 0], rotations

    def process(self, images: torch.Tensor) -> torch.Tensor:
        """Other sharpness, tone, shading, noise and borders. The order of the images must be random."""
        count = len(images)
        images = images.lerp_(self._blur @ images @ self._blur.T, self._uniform(count, -1.3, 0.3)).clamp_(
            0, 1
        )
        images = images.addcmul_(images * self._uniform(count, -0.7, 0.7), 1 - images)
        knots = self._tensor(self._rng.standard_normal((count, _SHADING_KNOTS, _SHADING_KNOTS)))
        images.addcmul_(images, self._spread @ (knots * self._uniform(count, 0, 0.4) ** 2) @ self._spread.T)
        start = int(self._rng.integers(len(self._noise) - images.numel()))
        noise = self._noise[start : start + images.numel()].view_as(images)
        # Shrinking averages most noise away, and what is left must not drown the table and the scan's ends.
        images.addcmul_(noise, self._uniform(count, -0.1, 0.14).clamp_(min=0) ** 2)
        # A grey film in a black frame.
        images.add_(self._uniform(count, -1.2, 0.6).clamp_(min=0))
        self._collimate(images[: round(count * _COLLIMATED_SHARE)])
        framed = images[round(count * (1 - _FRAMED_SHARE)) :]
        framed *= self._rectangles(len(framed), 0.9, 1.45)
        return images

    def strangers(self, images: torch.Tensor) -> torch.Tensor:
        """Images of nothing that a model should know, made from images of what it should."""
        count, side, rng = len(images), self._side, self._rng
        kind = rng.integers(4)
        if kind == 0:
            return 1 - images
        if kind == 1:
            for axis in (1, 2):
                images = images.roll(int(side * rng.uniform(0.3, 0.7)), axis)
            return images
        blur = blur_matrix(side, side / 64 * np.exp(rng.uniform(-1, 2.5))).to(self._device)
        cloud = blur @ self._tensor(rng.standard_normal((count, side, side))) @ blur.T
        cloud /= cloud.std(dim=(1, 2), keepdim=True)
        if kind == 2:
            return (0.5 + cloud * self._uniform(count, 0.1, 1)).clamp(0, 1)
        # Rounded bodies, solid or hollow, stand for heads and limbs.
        picture = torch.zeros_like(images)
        for _ in range(rng.integers(1, 6)):
            shape = np.eye(2, 3) + rng.normal(0, (1.3, 1.3, 0.5), (count, 2, 3))
            radii = (self._tensor(shape) @ self._pixels).square().sum(dim=1).view_as(images)
            hollow = (self._uniform(count, -0.5, 0.9) - radii).clamp(min=0).sqrt()
            picture += ((1 - radii).clamp(min=0).sqrt() - hollow * rng.random()) * self._uniform(
                count, 0.3, 1
            )
        picture *= 1 + cloud * self._uniform(count, 0, 0.12)
        return picture / picture.amax(dim=(1, 2), keepdim=True).clamp(min=1e-3)

    def _collimate(self, images: torch.Tensor) -> None:
        opening = self._rectangles(len(images), 0.7, 1.1)
        irises = opening[: len(images) // 4]
        radii = self._uniform(len(irises), 0.8, 1.15)
        irises[:] = ((radii - self._radius.view(self._side, -1)) * (self._side / 2)).clamp_(0, 1)
        shadow = self._uniform(len(images), -6, 7).clamp_(0, 1) * images.amax(dim=(1, 2), keepdim=True)
        images.sub_(shadow).mul_(opening).add_(shadow)

    def _rectangles(self, count: int, smallest: float, largest: float) -> torch.Tensor:
        """Masks, at any angle, whose longer side is in this range of the image's."""
        rng = self._rng
        turn = rng.uniform(0, np.pi, count) * (rng.random(count) < 0.8)
        halves = rng.uniform(smallest, largest, (count, 1)) * np.minimum(
            rng.uniform(0.72, 1.3, (count, 2)), 1
        )
        offsets = rng.normal(0, 0.05, (2, count))
        axes = np.array([[np.cos(turn), np.sin(turn), offsets[0]], [-np.sin(turn), np.cos(turn), offsets[1]]])
        distances = (self._tensor(axes.transpose(2, 0, 1) * self._side / 2) @ self._pixels).abs_()
        depth = distances.neg_().add_(self._tensor(halves * self._side / 2 + 0.5)[..., None])
        return torch.minimum(depth[:, 0], depth[:, 1]).clamp_(0, 1).view(count, self._side, self._side)

    def _uniform(self, count: int, low: float, high: float) -> torch.Tensor:
        return self._tensor(self._rng.uniform(low, high, (count, 1, 1)))

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(np.ascontiguousarray(array, np.float32)).to(self._device)

"""How well the CT matches the X-ray at given poses, and how that changes with the pose."""

from functools import cached_property

import numpy as np

from xraypose.estimate.features import SMOOTHING, blur, gradients
from xraypose.estimate.view import Views

_AGREEMENT_WINDOW = 3.0


class Match:
    """A batch of views of one level, rendered and compared with the X-ray. Arrays are [view, ...]."""

    def __init__(self, views: Views) -> None:
        self.views = views
        self.level = level = views.level
        images = views.render() * views.polarities[:, None, None, None]
        if views.model == "body in air":
            images = level.window.high_pass(images)
        self._detail = level.window.high_pass(blur(images, SMOOTHING))
        self._gain = level.window.contrast_gain(self._detail[:, 0])
        self.features = self._detail[:, 0] * self._gain

    @cached_property
    def _product(self) -> np.ndarray:
        return self.features * self.level.features

    @cached_property
    def _energy(self) -> np.ndarray:
        return self.features * self.features

    @cached_property
    def scores(self) -> np.ndarray:
        """The correlation over the whole X-ray, so that a pose gains by explaining more of it."""
        return self._product.sum(axis=(1, 2)) / np.sqrt(
            self._energy.sum(axis=(1, 2)) * self.level.energy + 1e-6
        )

    def normal_equations(
        self, parameters: int, weighs_agreement: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The Gauss-Newton matrix, and the weighted Jacobian and residual whose product is its right side.

        The parameters are those of `Views.moved`.
        The X-ray is modelled as the DRR times a slope, plus noise. With `weighs_agreement` both are fitted
        locally, which sets aside tools and tissue that has moved.
        """
        window, wanted = self.level.window, self.level.features
        if weighs_agreement:
            shared = np.maximum(window.mean(self._product, _AGREEMENT_WINDOW), 0)
            slope = shared / (window.mean(self._energy, _AGREEMENT_WINDOW) + np.float32(0.02))
            noise = window.mean(wanted * wanted, _AGREEMENT_WINDOW) - slope * shared + np.float32(0.1)
            weight = slope / noise
        else:
            ratio = self._product.sum(axis=(1, 2)) / (self._energy.sum(axis=(1, 2)) + np.float32(1e-6))
            slope = weight = np.maximum(ratio, np.float32(0.1))[:, None, None]
        jacobian = self._jacobian(parameters)
        weighted = jacobian * weight[:, None]
        flat = (len(jacobian), parameters, -1)
        hessian = weighted.reshape(flat) @ (jacobian * slope[:, None]).reshape(flat).transpose(0, 2, 1)
        return hessian.astype(float), weighted, wanted - slope * self.features

    def _jacobian(self, parameters: int) -> np.ndarray:
        """[view, parameter, row, column].

        A turn about the source moves all depths alike, so the plain integral gives its effect. A shift moves
        each depth by the inverse of its distance, so the integral weighted by nearness gives that.
        """
        views = self.views
        geometry = np.hstack([views.intrinsics[:, [0, 1, 0, 1], [0, 1, 2, 2]], views.places])
        fx, fy, cx, cy, px, py, pz = geometry.astype(np.float32).T[..., None, None]
        fan_x, fan_y = (views.table_axis != axis for axis in (0, 1))
        px, py = px / pz, py / pz
        x = (np.arange(self._detail.shape[3], dtype=np.float32) - cx) / fx
        y = (np.arange(self._detail.shape[2], dtype=np.float32)[:, None] - cy) / fy
        per_column, per_row = gradients(self._detail)
        gain_x, gain_y = self._gain * fx, self._gain * fy
        plain_x, plain_y = per_column[:, 0] * gain_x, per_row[:, 0] * gain_y
        near_x, near_y = per_column[:, 1] * gain_x * pz, per_row[:, 1] * gain_y * pz
        # Along a localizer's table, depth does not change the magnification.
        plain_radial = x * fan_x * plain_x + y * fan_y * plain_y
        near_radial = x * fan_x * near_x + y * fan_y * near_y
        columns = [
            y * plain_radial + plain_y - near_y - py * near_radial,
            near_x - x * plain_radial - plain_x + px * near_radial,
            y * plain_x - x * plain_y - py * near_x + px * near_y,
            -near_x,
            -near_y,
            near_radial,
            near_radial - plain_radial,
        ]
        return np.stack(columns[:parameters], axis=1)

"""How well the CT matches the X-ray at given poses, and how that changes with the pose."""

import numpy as np

from xraypose.estimate.features import SMOOTHING, blur, gradients
from xraypose.estimate.view import Views
from xraypose.render.arrays import Array, as_numpy, counting, library_of, like

_AGREEMENT_WINDOW = 3.0


class Match:
    """A batch of views of one level, rendered and compared with the X-ray. Arrays are [view, ...].

    Images stay where the back end works.
    """

    def __init__(self, views: Views) -> None:
        self.views = views
        self._window, self._wanted = views.level.placed(views.structure.backend)
        images = views.render()
        if views.model == "body in air":
            images = self._window.high_pass(images)
        self._detail = self._window.high_pass(blur(images, SMOOTHING))
        self._gain = self._window.contrast_gain(self._detail[:, 0])
        self.features = self._detail[:, 0] * self._gain
        self._product, self._energy = self.features * self._wanted, self.features * self.features

    @property
    def scores(self) -> np.ndarray:
        """The correlation over the whole X-ray, so that a pose gains by explaining more of it."""
        energies = self._energy.sum(axis=(1, 2)) * self.views.level.energy
        return as_numpy(self._product.sum(axis=(1, 2)) / (energies + 1e-6) ** 0.5)

    def normal_equations(
        self, parameters: int, weighs_agreement: bool, with_pincushion: bool = False
    ) -> tuple[np.ndarray, Array, Array]:
        """The Gauss-Newton matrix, and the weighted Jacobian and residual whose product is its right side.

        The parameters are those of `Views.moved`. The X-ray is modelled as the DRR times a slope, plus noise.
        With `weighs_agreement` both are fitted locally, which sets aside tools and tissue that has moved.
        `with_pincushion` adds a last parameter: a stretch outwards, as a share at the image's nearest edge.
        """
        window, wanted = self._window, self._wanted
        if weighs_agreement:
            shared = window.mean(self._product, _AGREEMENT_WINDOW).clip(0, None)
            slope = shared / (window.mean(self._energy, _AGREEMENT_WINDOW) + 0.02)
            weight = slope / (window.mean(wanted * wanted, _AGREEMENT_WINDOW) - slope * shared + 0.1)
        else:
            ratio = self._product.sum(axis=(1, 2)) / (self._energy.sum(axis=(1, 2)) + 1e-6)
            slope = weight = ratio.clip(0.1, None)[:, None, None]
        jacobian = self._jacobian(parameters, with_pincushion)
        weighted = jacobian * weight[:, None]
        flat = (*jacobian.shape[:2], -1)
        hessian = weighted.reshape(flat) @ (jacobian * slope[:, None]).reshape(flat).mT
        return as_numpy(hessian).astype(float), weighted, wanted - slope * self.features

    def _jacobian(self, parameters: int, with_pincushion: bool) -> Array:
        """[view, parameter, row, column].

        A turn about the source moves all depths alike, so the plain integral gives its effect. A shift moves
        each depth by the inverse of its distance, so the integral weighted by nearness gives that.
        """
        views = self.views
        geometry = np.hstack([views.intrinsics[:, [0, 1, 0, 1], [0, 1, 2, 2]], views.places])
        fx, fy, cx, cy, px, py, pz = like(geometry, self._detail).T[..., None, None]
        fan_x, fan_y = (views.table_axis != axis for axis in (0, 1))
        px, py = px / pz, py / pz
        x = (counting(0, self._detail.shape[3], fx) - cx) / fx
        y = (counting(0, self._detail.shape[2], fx)[:, None] - cy) / fy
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
        ][:parameters]
        if with_pincushion:
            whole, (left, top) = views.level.whole_size, views.level.origin
            right, down = x * fx + cx + (left - (whole[0] - 1) / 2), y * fy + cy + (top - (whole[1] - 1) / 2)
            outwards = right * plain_x / fx + down * plain_y / fy
            columns.append(-outwards * (right * right + down * down) / (min(whole) / 2) ** 2)
        return library_of(fx).stack(columns, axis=1)

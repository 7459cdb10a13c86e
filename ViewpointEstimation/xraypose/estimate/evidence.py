"""Measuring how strongly X-rays support a pose."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from xraypose.estimate.features import blur, gradients
from xraypose.estimate.matching import Match
from xraypose.estimate.structure import Model
from xraypose.estimate.target import BLOCK
from xraypose.estimate.view import Views
from xraypose.render.arrays import as_numpy

_DIRECTION_WINDOW = 2.5
_PIXELS_PER_SAMPLE = 6
# Along a shaft, or magnified until it is smooth, a wrong pose scores well but has no texture to show.
_TEXTURE_IN_LEAD = 0.4


class _Sighting(NamedTuple):
    match: Match
    sums: np.ndarray
    """Of `_products`, [product, block]."""


def _sighted(view: Views) -> _Sighting:
    match = Match(view)
    return _Sighting(match, _block_sums(view, _products(as_numpy(match.features[0]), view.level.features)))


class Evidence:
    """For one pose, from what `views_of` gives for it. `parameters` is how many were fitted."""

    def __init__(self, views: Sequence[Views], parameters: int, earlier: Sequence[_Sighting] = ()) -> None:
        self._sightings, self._parameters = [*earlier, *map(_sighted, views)], parameters
        sums, score_parts = (defaultdict[Model, list[np.ndarray]](list) for _ in range(2))
        total_weight = sum(match.views.weight for match, _ in self._sightings)
        for match, blocks in self._sightings:
            view = match.views
            sums[view.model].append(blocks)
            norm = np.sqrt(blocks[1].sum() * view.level.energy) + 1e-12
            score_parts[view.model].append(view.weight / total_weight * blocks[0] / norm)
        self._sums, self._blocks = sums, _of_all_models(score_parts)
        agreements = [_agreement(np.hstack(blocks)) for blocks in sums.values()]
        correlations, textures, significances = zip(*agreements, strict=True)
        self.score = float(self._blocks.sum())
        """As `Match.scores`."""
        self.correlation: float = correlations[0]
        """Of the local structure, where the CT casts a shadow."""
        self.bone_correlation: float = sum(correlations[1:])
        """The same for the bones alone, or 0 if they were not matched."""
        self.texture: float = max(textures)
        """The correlation of only what varies along edges.

        Any two thighs or skulls can be laid outline on outline. Only the same one has the same texture.
        """
        self.significance: float = max(significances)
        """`texture` in standard errors."""
        self.bones_share: float = sum(significances[1:]) / (significances[0] + 1e-12)
        """The bones' own significance over the whole body's: about a half where nothing has moved."""

    def with_the_bones(self) -> "Evidence":
        """With the bones alone matched as well."""
        views = [match.views for match, _ in self._sightings]
        if views[-1].model == "bone":
            return self
        return Evidence([replace(view, model="bone") for view in views], self._parameters, self._sightings)

    @cached_property
    def textures(self) -> np.ndarray:
        """`texture` in each X-ray by itself."""
        return np.max([[_agreement(each)[1] for each in blocks] for blocks in self._sums.values()], axis=0)

    @property
    def spread(self) -> np.ndarray:
        """Standard errors in the first camera's frame: degrees about x, y and z, then mm along them."""
        first, hessian = self._sightings[0].match.views, 1e-6 * np.eye(self._parameters)
        pulls = defaultdict[Model, list[np.ndarray]](list)
        for match, _ in self._sightings:
            view = match.views
            own, weighted, residual = match.normal_equations(self._parameters, weighs_agreement=True)
            link = view.steps_from(first, self._parameters)[0]
            hessian += view.weight * link.T @ own[0] @ link
            pulls[view.model].append(
                view.weight * link.T @ _block_sums(view, as_numpy(weighted[0] * residual))
            )
        # A sandwich estimate: the scatter of the blocks' pulls, not a model of the noise, sets the bars.
        errors = np.linalg.solve(hessian, _of_all_models(pulls))
        errors[5] += errors[6:].sum(axis=0)
        return np.linalg.norm(errors[:6], axis=1) * np.repeat([np.degrees(1), abs(first.places[0, 2])], 3)

    @property
    def pincushions(self) -> list[tuple[float, float]]:
        """For each X-ray, the stretch at its edge that would fit best, and its standard error."""
        found = []
        for match, _ in self._sightings:
            if match.views.model == self._sightings[0].match.views.model and match.views.table_axis is None:
                hessian, weighted, residual = match.normal_equations(
                    self._parameters, True, with_pincushion=True
                )
                pulls = _block_sums(match.views, as_numpy(weighted[0] * residual))
                parts = np.linalg.solve(hessian[0] + 1e-6 * np.eye(len(pulls)), pulls)[-1]
                found.append((float(parts.sum()), float(np.linalg.norm(parts - parts.mean()))))
        return found

    def lead_over(self, rival: "Evidence") -> float:
        """By how many standard errors the score is the higher, and in part the texture."""
        finer = self.significance - rival.significance
        return _standard_errors(self._blocks - rival._blocks) + _TEXTURE_IN_LEAD * finer


def _standard_errors(parts: np.ndarray) -> float:
    return float(parts.sum() / (np.linalg.norm(parts) + 1e-12))


def _block_sums(view: Views, images: np.ndarray) -> np.ndarray:
    """[image, block], over the blocks of the whole level even if the view has only part of it."""
    for axis in (1, 2):
        images = np.add.reduceat(images, np.arange(0, images.shape[axis], BLOCK), axis=axis)
    (left, top), (columns, rows) = (
        np.floor_divide(view.level.origin, BLOCK),
        -np.floor_divide(view.level.whole_size, -BLOCK),
    )
    sums = np.zeros((len(images), rows, columns))
    sums[:, top : top + images.shape[1], left : left + images.shape[2]] = images
    return sums.reshape(len(images), -1)


def _shadow(rendered_energy: np.ndarray) -> np.ndarray:
    """For each block, from 0 where the CT shows nothing to 1 where it fills the block."""
    typical = (rendered_energy**2).sum() / (rendered_energy.sum() + 1e-12)
    return np.minimum(3 * rendered_energy / (typical + 1e-12), 1)


def _shares_of_correlation(
    product: np.ndarray, rendered_energy: np.ndarray, xray_energy: np.ndarray
) -> np.ndarray:
    return product / (np.sqrt(rendered_energy.sum() * (_shadow(rendered_energy) @ xray_energy)) + 1e-12)


def _of_all_models(parts: dict[Model, list[np.ndarray]]) -> np.ndarray:
    return np.sum([np.hstack(blocks) for blocks in parts.values()], axis=0)


def _products(rendered: np.ndarray, xray: np.ndarray) -> np.ndarray:
    """Their product and their squares, and then the same of their slopes along the rendered edges."""
    pair = np.stack([rendered, xray])
    per_column, per_row = gradients(pair)
    tensor = np.stack([2 * per_column[0] * per_row[0], per_column[0] ** 2 - per_row[0] ** 2])
    across = np.arctan2(*blur(tensor, _DIRECTION_WINDOW)) / 2
    along = per_row * np.cos(across) - per_column * np.sin(across)
    return np.stack([rendered * xray, *pair**2, along[0] * along[1], *along**2])


def _agreement(sums: np.ndarray) -> tuple[float, float, float]:
    """The correlation, the texture and the significance, from the blocks' sums of `_products`."""
    structure, texture = (_shares_of_correlation(*three) for three in np.split(sums, 2))
    # The blocks' own scatter guards against one lucky spot, and chance's against a faint but even agreement.
    samples = _shadow(sums[4]).sum() * BLOCK**2 / _PIXELS_PER_SAMPLE
    significance = np.sqrt(max(_standard_errors(texture), 0) * abs(texture.sum()) * np.sqrt(samples))
    return float(structure.sum()), float(texture.sum()), float(significance)

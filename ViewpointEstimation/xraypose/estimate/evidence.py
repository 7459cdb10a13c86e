"""Measuring how strongly an X-ray supports a pose."""

from dataclasses import dataclass

import numpy as np

from xraypose.estimate.features import blur, gradients
from xraypose.estimate.matching import Match, View
from xraypose.estimate.target import TargetLevel

# Blocks this many pixels wide are nearly independent of each other.
_BLOCK = 10
_DIRECTION_WINDOW = 2.5


@dataclass(frozen=True, eq=False)
class Evidence:
    texture: float
    """The correlation of what varies along edges, where the CT casts a shadow.

    Any two thighs or skulls can be laid outline on outline. Only the same one has the same texture.
    """
    texture_blocks: np.ndarray
    """Each block's part in that."""
    blocks: np.ndarray
    """Each block's part in the score."""
    covariance: np.ndarray
    """Of the pose's parameters, as `Match.normal_equations` lists them."""

    @property
    def significance(self) -> float:
        """The texture's agreement in standard errors."""
        return _standard_errors(self.texture_blocks)

    def lead_over(self, rival: "Evidence") -> float:
        """By how many standard errors the score is the higher."""
        return _standard_errors(self.blocks - rival.blocks)


def _standard_errors(parts: np.ndarray) -> float:
    return float(parts.sum() / (np.linalg.norm(parts) + 1e-12))


def _block_sums(images: np.ndarray) -> np.ndarray:
    for axis in (-2, -1):
        images = np.add.reduceat(images, np.arange(0, images.shape[axis], _BLOCK), axis=axis)
    return images.reshape(*images.shape[:-2], -1).astype(float)


def weigh(level: TargetLevel, view: View, parameters: int) -> Evidence:
    match = Match(level, [view])
    rendered = match.features[0]
    per_column, per_row = gradients(np.stack([rendered, level.features]))
    cosine, sine = blur(
        np.stack([per_column[0] ** 2 - per_row[0] ** 2, 2 * per_column[0] * per_row[0]]), _DIRECTION_WINDOW
    )
    across = np.arctan2(sine, cosine) / 2
    along = per_row * np.cos(across) - per_column * np.sin(across)
    energies = _block_sums(along * along)
    shadow = energies[0] / (energies[0] + 0.2 * energies[0].mean() + 1e-12)
    texture_blocks = _block_sums(along[0] * along[1]) / (
        np.sqrt(energies[0].sum() * (shadow @ energies[1])) + 1e-12
    )
    blocks = _block_sums(rendered * level.features) / (np.sqrt((rendered**2).sum() * level.energy) + 1e-12)

    # A sandwich estimate: the scatter of the blocks' pulls, not a model of the noise, sets the error bars.
    hessian, weighted, residual = match.normal_equations(parameters, weighs_agreement=True)
    pulls = np.linalg.solve(hessian[0] + 1e-6 * np.eye(parameters), _block_sums(weighted[0] * residual))
    return Evidence(float(texture_blocks.sum()), texture_blocks, blocks, pulls @ pulls.T)

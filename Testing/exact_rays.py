"""Exact ray integrals through box-shaped voxels, sharing no code with the renderers."""

import numpy as np


def exact_projection(values, ras_from_ijk, projection, image_size, stride=1):
    """Integrate `values` [k, j, i] from the source onwards, at every `stride`th pixel of a 3x4 projection."""
    source = -np.linalg.solve(projection[:, :3], projection[:, 3])
    start = np.linalg.solve(ras_from_ijk, [*source, 1])[:3]
    size = np.array(values.shape[::-1])
    columns = np.arange(0, image_size[0], stride)
    image = []
    for row in range(0, image_size[1], stride):
        rays = np.linalg.solve(
            projection[:, :3], [columns, np.full_like(columns, row), np.ones_like(columns)]
        )
        steps = np.linalg.solve(ras_from_ijk[:3, :3], rays / np.linalg.norm(rays, axis=0))
        steps[np.abs(steps) < 1e-12] = 1e-12
        crossings = [(np.arange(size[a] + 1) - 0.5 - start[a]) / steps[a][:, None] for a in range(3)]
        along = np.sort(np.concatenate([np.zeros((len(columns), 1)), *crossings], axis=1).clip(0, 1e8))
        middles = (along[:, 1:] + along[:, :-1]) / 2
        ijk = np.rint(start[:, None, None] + steps[:, :, None] * middles).astype(int)
        inside = ((ijk >= 0) & (ijk < size[:, None, None])).all(axis=0)
        i, j, k = ijk * inside
        image.append((values[k, j, i] * inside * np.diff(along)).sum(axis=1))
    return np.array(image)


def rms_of_peak(image, reference):
    return float(np.sqrt(np.mean((image - reference) ** 2)) / reference.max())

"""How near a rendered image is to exact rays, and how sharp."""

from typing import NamedTuple

import numpy as np

from exact_rays import exact_projection, rms_of_peak
from xraypose.render.attenuation import attenuation

_MOST_ERROR, _LEAST_SHARE_OF_SHARPNESS = 0.01, 0.9
_SAMPLES = (48, 64, 80, 96, 128, 192, 256, 500)
_SITES_ACROSS = 40
# Each site is a pixel and its neighbours to the right and below.
_NEIGHBOURS = ((0, 0), (1, 0), (0, 1))


class Quality(NamedTuple):
    error: float
    """The worst view's RMS error, as a share of its peak."""
    sharpness: float
    """The slope of the differences between neighbouring pixels against the exact ones. Blur lowers it, and
    noise does not raise it."""

    def is_enough(self, interpolated):
        """`interpolated` is the quality of plain interpolation between the CT's own voxels.

        Its sharpness is the yardstick because exact rays also draw the voxels' corners, which are no anatomy.
        """
        return (
            self.error <= _MOST_ERROR and self.sharpness >= _LEAST_SHARE_OF_SHARPNESS * interpolated.sharpness
        )


class ExactViews:
    """Exact rays through box-shaped voxels, at a grid of sites in each camera's image."""

    def __init__(self, ct, cameras):
        mu, (columns, rows) = attenuation(ct.voxels), cameras[0].image_size
        self._stride = columns // _SITES_ACROSS

        def rays(camera, origin):
            part = camera.cropped(origin, (columns - 1, rows - 1))
            return exact_projection(mu, ct.ras_from_ijk, part.projection, part.image_size, self._stride)

        self._exact = np.array([[rays(camera, origin) for origin in _NEIGHBOURS] for camera in cameras])

    def quality(self, images):
        """Of an image for each camera."""
        images, step = np.asarray(images), self._stride
        _, rows, columns = images.shape
        sites = [images[:, y : rows - 1 + y : step, x : columns - 1 + x : step] for x, y in _NEIGHBOURS]
        found = np.stack(sites, axis=1)
        edges, exact_edges = (each[:, 1:] - each[:, :1] for each in (found, self._exact))
        # Capped, so that the few steps at the scan's cut ends do not outweigh the anatomy.
        cap = np.quantile(np.abs(exact_edges[exact_edges != 0]), 0.9)
        weights = exact_edges.clip(-cap, cap)
        sharpness = float((edges * weights).sum() / (exact_edges * weights).sum())
        return Quality(max(map(rms_of_peak, found, self._exact)), sharpness)


def fewest_samples(exact, render):
    """The fewest samples a ray with which `render(samples)` gives the exact views nearly enough."""
    return next((each for each in _SAMPLES if exact.quality(render(each)).error <= _MOST_ERROR), _SAMPLES[-1])

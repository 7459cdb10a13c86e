"""The speed benchmark's yardsticks, which decide what may be compared."""

import numpy as np
import pytest
from scipy import ndimage

from benchmarks.timing.quality import ExactViews, Quality
from benchmarks.timing.rows import Row, markdown
from exact_rays import exact_projection
from phantoms import CENTRE, volume_of
from xraypose import Camera
from xraypose.render.attenuation import attenuation


def test_blur_lowers_the_sharpness_and_noise_does_not_raise_it():
    rng = np.random.default_rng(0)
    ct = volume_of(lambda offsets: rng.uniform(-1000, 500, offsets.shape[:3]), 3 * np.eye(3), (30, 8, 30))
    camera = Camera.from_c_arm(10, 5, isocentre=CENTRE, image_size=(80, 80), pixel_spacing=(1.2, 1.2))
    image = exact_projection(attenuation(ct.voxels), ct.ras_from_ijk, camera.projection, camera.image_size)
    exact = ExactViews(ct, [camera])
    assert exact.quality([image]) == pytest.approx((0, 1))
    assert exact.quality([ndimage.gaussian_filter(image, 1)]).sharpness < 0.7
    error, sharpness = exact.quality([image + rng.normal(0, 0.02 * image.max(), image.shape)])
    assert (error, sharpness) == (pytest.approx(0.02, rel=0.1), pytest.approx(1, abs=0.03))


def test_only_accurate_enough_rows_are_compared():
    interpolated = Quality(0.001, 0.95)
    rows = [
        Row.of_images("View", "Chest", program, seconds, Quality(*quality), interpolated)
        for program, seconds, quality in [
            ("numba", 0.004, (0.002, 0.97)),
            ("scipy", 0.001, (0.002, 0.8)),
            ("Grainy", 0.01, (0.02, 1)),
            ("Slow", 1.5, (0, 1)),
            ("Quick", 0.05, (0.009, 0.9)),
        ]
    ]
    *_, ours, _, peers, ratios = markdown(rows).splitlines()[2].strip("| ").split(" | ")
    assert (ours, ratios) == ("4.0 ms (0.20 %, 0.97)", "12.5; -")
    assert peers.split("<br>")[0] == "Grainy 10 ms (2.00 %, 1.00, not counted)"

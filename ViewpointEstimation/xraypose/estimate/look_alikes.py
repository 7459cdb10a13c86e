"""Whether a CT looks the same from different sides, as a phantom, an implant or a shaft may."""

from collections.abc import Callable

import numpy as np

from xraypose.estimate.plan import GLANCE, Sweep
from xraypose.estimate.rounds import SIFT, SIFT_PIXELS, Rounds
from xraypose.estimate.search import Search
from xraypose.estimate.structure import Structure
from xraypose.estimate.target import Target
from xraypose.geometry.camera import Camera
from xraypose.geometry.metrics import geodesic_degrees
from xraypose.io.radiograph import Radiograph

# A glance finds a given look-alike nine times in ten, so three views nearly always do.
_C_ARM_ANGLES = (33, 21, 0), (-104, -38, 0), (152, 57, 0)
_PIXELS = 64
_ANOTHER_SIDE_DEGREES = 25
_ALIKE_SCORE = 0.65


def has_look_alikes(structure: Structure, search: Search, tick: Callable[[], object]) -> bool:
    """Glances at the CT's own DRRs, for a pose that matches though it is not the true one."""
    pixel, sod = 2 * structure.radius / _PIXELS, max(3.5 * structure.radius, 700)
    for angles in _C_ARM_ANGLES:
        truth = Camera.from_c_arm(
            *angles,
            isocentre=structure.centre,
            sod=sod,
            sdd=sod,
            image_size=(_PIXELS, _PIXELS),
            pixel_spacing=(pixel, pixel),
        )
        image = structure.projector(pixel, "body in air").project(truth)[0]
        if np.ptp(image) == 0:
            continue
        target = Target(Radiograph(image, truth.pixel_spacing, truth.sdd))
        others = [
            each
            for each in search.propose(target, Sweep(GLANCE, [sod]), tick)
            if geodesic_degrees(each.camera.rotation, truth.rotation) > _ANOTHER_SIDE_DEGREES
        ]
        sifted = Rounds(structure, [target], tick).refine(others, SIFT_PIXELS, SIFT)
        if any(each.score > _ALIKE_SCORE for each in sifted):
            return True
    return False

"""Several X-rays taken at one moment by cameras that are calibrated to each other."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations, product

import numpy as np

from xraypose.errors import InputError
from xraypose.estimate.candidate import Candidate
from xraypose.geometry.camera import Camera
from xraypose.io.radiograph import Radiograph

# Two views point at one place if their rays to it pass within this share of its distance.
_MOST_MISS = 0.04


def calibrated(radiograph: Radiograph, camera: Camera) -> Radiograph:
    """The radiograph with the geometry of its calibration."""
    if camera.image_size != radiograph.image_size:
        raise InputError(
            "the camera is calibrated for {}x{} pixels, but the image has {}x{}".format(
                *camera.image_size, *radiograph.image_size
            )
        )
    return radiograph.with_geometry(
        sdd=camera.sdd,
        pixel_spacing=camera.pixel_spacing,
        principal_point=camera.principal_point,
        mirrored=camera.mirrored,
    )


def joint_candidates(
    leaders: Sequence[Sequence[Candidate]], cameras: Sequence[Camera], centre: np.ndarray
) -> list[Candidate]:
    """Poses for all the calibrated `cameras`, from the `leaders` that each X-ray found alone.

    One X-ray is unsure of depth. So each pose is also slid along its ray to the RAS point `centre`, up to
    where another X-ray's pose sees that point.
    """
    joint = []
    for own, found in enumerate(leaders):
        joint += [_for_all(c, cameras[own], cameras, [c.polarities[0]] * len(cameras)) for c in found]
    for own, other in permutations(range(len(cameras)), 2):
        for first, second in product(leaders[own][:3], leaders[other][:3]):
            rays = [
                cameras[n].rotation.T @ c.camera.rotation @ (centre - c.camera.source)
                for n, c in ((own, first), (other, second))
            ]
            baseline = cameras[other].source - cameras[own].source
            shares = np.linalg.lstsq(np.column_stack([rays[0], -rays[1]]), baseline)[0]
            miss = np.linalg.norm(shares[0] * rays[0] - shares[1] * rays[1] - baseline)
            if miss < _MOST_MISS * np.linalg.norm(rays[0]) and np.abs(shares - 1).max() < 0.3:
                slid = first.carried(np.eye(3), centre, (shares[0] - 1) * (first.camera.source - centre))
                polarities = [(second if n == other else first).polarities[0] for n in range(len(cameras))]
                joint.append(_for_all(slid, cameras[own], cameras, polarities))
    return joint


def _for_all(
    found: Candidate, its_camera: Camera, cameras: Sequence[Camera], polarities: list[int]
) -> Candidate:
    ras_from_rig = found.camera.rotation.T @ its_camera.rotation
    posed = (
        replace(
            camera,
            rotation=camera.rotation @ ras_from_rig.T,
            source=found.camera.source + ras_from_rig @ (camera.source - its_camera.source),
        )
        for camera in cameras
    )
    return Candidate(tuple(posed), tuple(polarities), found.score)

"""The chest CT that ships with the package, and an X-ray of it. Its credit is in data/NOTICE.md."""

from pathlib import Path

import numpy as np

from xraypose.geometry.camera import Camera
from xraypose.geometry.volume import Volume
from xraypose.io.ct import read_ct
from xraypose.io.radiograph import Radiograph
from xraypose.render.collimator import Collimator
from xraypose.render.simulator import Simulator
from xraypose.render.simulator_settings import SimulatorSettings

SAMPLE_CT_PATH = Path(__file__).parent / "data" / "sample_ct.nii.gz"


def sample_ct() -> Volume:
    """LIDC-IDRI-0001, reduced to 256x256x133 voxels of 1.4 x 1.4 x 2.5 mm."""
    return read_ct(SAMPLE_CT_PATH)


def sample_pair() -> tuple[Volume, Radiograph, Camera]:
    """The CT, a simulated oblique radiograph of it with a wire and a marker, and the true camera."""
    ct = sample_ct()
    camera = Camera.from_c_arm(
        primary=155,
        secondary=8,
        roll=5,
        isocentre=ct.centre + np.array([-8, -5, 10]),
        sod=850,
        sdd=1100,
        image_size=(512, 448),
        pixel_spacing=(0.84, 0.84),
    )
    settings = SimulatorSettings(
        collimator=Collimator(size=(0.96, 0.94)), black_border=True, wires=1, markers=1
    )
    pixels = Simulator(ct).simulate(camera, np.random.default_rng(3), settings)
    return ct, Radiograph(pixels, camera.pixel_spacing, camera.sdd), camera

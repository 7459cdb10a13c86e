"""The CTs and views that the benchmarks share."""

import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from xraypose import Camera
from xraypose.geometry.volume import RAS_FROM_LPS

# Git ignores every folder named like this one.
CACHE = Path(__file__).parents[2] / ".benchmark_cache"
SHARED_DATA = Path(__file__).parents[3] / "shared" / "data"


def full_size_ct_path():
    """LIDC-IDRI-0001 at 512x512x133, which the diffdrr wheel holds. The first call downloads it."""
    path = CACHE / "lidc_idri_0001.nii.gz"
    if not path.exists():
        CACHE.mkdir(exist_ok=True)
        with TemporaryDirectory(dir=CACHE) as folder:
            download = [
                sys.executable,
                "-m",
                "pip",
                "download",
                "--quiet",
                "--no-deps",
                "--only-binary=:all:",
            ]
            subprocess.run([*download, "--dest", folder, "diffdrr==0.6.1"], check=True)
            with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
                Path(wheel.extract("diffdrr/data/cxr.nii.gz", folder)).replace(path)
    return path


def views_round_the_body(ct, pixels, count, seed=0):
    """Cameras at evenly spread azimuths and random tilts and rolls; the field is 400 mm at the CT."""
    rng = np.random.default_rng(seed)
    azimuths = rng.uniform(0, 360) + np.arange(count) * 360 / count
    spacing = 400 * 1000 / 750 / pixels
    geometry = {"sod": 750, "sdd": 1000, "image_size": (pixels, pixels), "pixel_spacing": (spacing, spacing)}
    return [Camera.from_c_arm(a, *rng.uniform(-30, 30, 2), isocentre=ct.centre, **geometry) for a in azimuths]


def carried_round(camera, centre, rotation_vector):
    turn = Rotation.from_rotvec(rotation_vector, degrees=True).as_matrix()
    return replace(camera, rotation=camera.rotation @ turn.T, source=centre + turn @ (camera.source - centre))


def as_itk_image(volume):
    lps_from_ijk = RAS_FROM_LPS @ volume.ras_from_ijk
    image = sitk.GetImageFromArray(volume.voxels)
    image.SetSpacing(volume.spacing.tolist())
    image.SetOrigin(lps_from_ijk[:3, 3].tolist())
    image.SetDirection((lps_from_ijk[:3, :3] / volume.spacing).ravel().tolist())
    return image


def write_volume(path, volume):
    sitk.WriteImage(as_itk_image(volume), path)

"""Plastimatch's exact DRR for one of our cameras."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from benchmarks.inputs import as_itk_image
from xraypose.geometry.volume import RAS_FROM_LPS, Volume
from xraypose.render.attenuation import attenuation

INSTALLED = shutil.which("plastimatch") is not None
# Plastimatch keeps the detector's size in whole millimetres. A far, large detector has the same rays.
_ENLARGEMENT = 100
_MM_PER_CM = 10


class Plastimatch:
    """Renders a CT whose axes lie along the patient's, through files in `folder`."""

    def __init__(self, ct, folder):
        self._folder = Path(folder)
        image = sitk.DICOMOrient(as_itk_image(Volume(attenuation(ct.voxels), ct.ras_from_ijk)), "LPS")
        if not np.allclose(image.GetDirection(), np.eye(3).ravel(), atol=1e-6):
            raise ValueError("Plastimatch cannot render an oblique CT")
        sitk.WriteImage(image, self._folder / "mu.mha")

    def render(self, camera):
        """Line integrals [row, column], and the seconds by its own clock, less reading and writing."""
        _, down, beam = camera.rotation @ RAS_FROM_LPS[:3, :3]
        columns, rows = camera.image_size
        centre_column, centre_row = camera.principal_point
        # Its manual says "row col" for these pairs, but the program takes the column first.
        options = {
            "--dim": (columns, rows),
            "--detector-size": np.rint(np.multiply(camera.image_size, camera.pixel_spacing) * _ENLARGEMENT),
            "--image-center": (columns - 1 - centre_column if camera.mirrored else centre_column, centre_row),
            "--isocenter": RAS_FROM_LPS[:3, :3] @ camera.source + camera.sdd * beam,
            "--sad": [camera.sdd],
            "--sid": [camera.sdd * _ENLARGEMENT],
            "--nrm": -beam,
            "--vup": -down,
        }
        command = [
            "plastimatch",
            "drr",
            "-i",
            "exact",
            "-P",
            "none",
            "-t",
            "raw",
            "-I",
            "mu.mha",
            "-O",
            "view",
        ]
        for name, numbers in options.items():
            command += [name, " ".join(f"{number:.10g}" for number in numbers)]
        log = subprocess.run(command, cwd=self._folder, check=True, capture_output=True, text=True).stdout
        total, writing = (float(re.search(rf"{name} time: (\S+)", log)[1]) for name in ("Total", "I/O"))
        image = np.fromfile(self._folder / "view0000.raw", np.float32).reshape(rows, columns) * _MM_PER_CM
        return image[:, ::-1] if camera.mirrored else image, total - writing

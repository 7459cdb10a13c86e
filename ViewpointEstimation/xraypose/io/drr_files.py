"""Saving a rendered image."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk
from PIL import Image

from xraypose.errors import InputError
from xraypose.io.files import PathLike, make_folder, replacing
from xraypose.io.overlay import windowed
from xraypose.io.volume_files import itk_name


def write_drr(path: PathLike, image: np.ndarray, pixel_spacing: tuple[float, float]) -> None:
    """A windowed picture to .png, or the float32 values with their spacing to .nrrd, .nii.gz or .mha."""
    make_folder(Path(path).parent)
    with replacing(path) as scratch:
        if scratch.suffix == ".png":
            Image.fromarray(windowed(image, image > 0.01 * image.max() if image.min() == 0 else None)).save(
                scratch
            )
            return
        values = sitk.GetImageFromArray(image.astype(np.float32))
        values.SetSpacing(pixel_spacing)
        try:
            sitk.WriteImage(values, itk_name(scratch))
            whole = sitk.Hash(sitk.ReadImage(itk_name(scratch))) == sitk.Hash(values)
        except RuntimeError:
            whole = False
        if not whole:  # ITK does not always notice a failed write
            raise InputError("the image could not be written; is the disk full?")

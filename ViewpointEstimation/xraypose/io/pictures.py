"""PNG, JPEG and TIFF. They say nothing of geometry: their dots per inch describe a print."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageFile, UnidentifiedImageError

from xraypose.errors import InputError
from xraypose.io.files import first_bytes
from xraypose.io.limits import IMAGE_LIMIT, check_image_size
from xraypose.io.radiograph import Radiograph
from xraypose.io.volume_files import itk_name

_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def is_picture(path: Path) -> bool:
    return first_bytes(path, 4).startswith(_SIGNATURES)


def grey(pixels: np.ndarray) -> np.ndarray:
    """Float32 [row, column], from the same or from RGB or RGBA [row, column, channel]."""
    return pixels.astype(np.float32) if pixels.ndim == 2 else pixels[..., :3] @ _LUMA


def open_picture(path: Path) -> ImageFile.ImageFile:
    try:
        return Image.open(path, formats=("PNG", "JPEG", "TIFF"))
    except Image.DecompressionBombError:
        raise InputError(f"the image is larger than the limit of {IMAGE_LIMIT}") from None
    except UnidentifiedImageError:
        raise InputError("the picture is damaged or truncated, or has an unusual kind of pixel") from None


class PictureFile:
    """The pages of a TIFF are its frames. Use it inside `files.reading`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with open_picture(path) as picture:
            self.frame_count: int = getattr(picture, "n_frames", 1) if picture.format == "TIFF" else 1
            check_image_size(*picture.size, self.frame_count)

    def radiograph(self, frame: int) -> Radiograph:
        with open_picture(self._path) as picture:
            picture.seek(frame)
            check_image_size(*picture.size)
            if picture.mode.startswith(("I", "F")):
                return Radiograph(np.array(picture))
            deep_colour = any(name in str(picture.tile[:1]) for name in ("RGB;16", "RGBA;16"))
            colours = np.array(picture.convert("RGBA" if picture.has_transparency_data else "RGB"))
            if deep_colour:  # Pillow keeps only the upper 8 bits of 16-bit colour
                import SimpleITK as sitk

                deep = sitk.ReadImage(itk_name(self._path), imageIO=f"{picture.format}ImageIO")
                colours = sitk.GetArrayFromImage(deep).reshape(self.frame_count, *colours.shape[:2], -1)[
                    frame
                ]
        opaque = np.asarray(colours[..., 3:].all(axis=-1))
        return Radiograph(grey(colours), exposed=opaque if opaque.any() and not opaque.all() else None)

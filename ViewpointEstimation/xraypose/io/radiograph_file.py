"""Reading a radiograph from any kind of file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from xraypose.errors import InputError
from xraypose.io.dicom_file import DicomFile, is_dicom
from xraypose.io.dicom_pixels import radiograph_from_dicom
from xraypose.io.dicom_tags import is_localizer, word
from xraypose.io.files import PathLike, reading
from xraypose.io.limits import check_image_size
from xraypose.io.pictures import PictureFile, is_picture
from xraypose.io.radiograph import Radiograph
from xraypose.io.volume_files import is_volume_file, read_volume_file
from xraypose.threads import ignore_progress

SLICE_MODALITIES = ("CT", "MR", "PT", "US")


def read_radiograph(path: PathLike, frame: int | None = None) -> Radiograph:
    """An X-ray from DICOM, PNG, JPEG or TIFF, or from a 2D NRRD, NIfTI or MetaImage file.

    Frames count from 0, and the first is the default. Raises `InputError`, naming the file.
    """
    return RadiographFile(path).radiograph(frame or 0)


def grid_spacing(dx: float, dy: float) -> tuple[float, float] | None:
    """None for 1 mm, which is what Slicer, ITK and nibabel give an image that has no spacing."""
    return None if np.allclose((dx, dy), 1, rtol=1e-6) else (dx, dy)


class RadiographFile:
    """A file of one or more frames. Its header is read once, and each frame only when it is asked for."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self._frames: _DicomFrames | PictureFile | _GridFile
        with reading(self.path):
            if is_dicom(self.path):  # first, because a DICOM file's preamble may be a TIFF header
                self._frames = _DicomFrames(self.path)
            elif is_picture(self.path):
                self._frames = PictureFile(self.path)
            elif is_volume_file(self.path):
                self._frames = _GridFile(self.path)
            else:
                raise InputError("this is not a DICOM, PNG, JPEG or TIFF image")
        self.frame_count = self._frames.frame_count

    def radiograph(self, frame: int = 0) -> Radiograph:
        with reading(self.path):
            if not 0 <= frame < self.frame_count:
                raise InputError(f"there is no frame {frame}; the frames are 0 to {self.frame_count - 1}")
            return self._frames.radiograph(frame)


class _DicomFrames:
    def __init__(self, path: Path) -> None:
        self._file = DicomFile(path)
        header = self._file.header
        if not header.get("Rows") or not header.get("Columns"):
            raise InputError("this DICOM file holds no image, or is truncated")
        if (modality := word(header, "Modality")) in SLICE_MODALITIES and not is_localizer(header):
            raise InputError(f"this is a slice of modality {modality}, not a radiograph or a CT localizer")
        self.frame_count = self._file.frame_count
        check_image_size(header.Columns, header.Rows, self.frame_count)

    def radiograph(self, frame: int) -> Radiograph:
        return radiograph_from_dicom(self._file.header, self._file.stored_values(frame), frame)


class _GridFile:
    """A 2D image in a format made for volumes, as `xraypose render` writes and Slicer saves."""

    frame_count = 1

    def __init__(self, path: Path) -> None:
        self._path = path

    def radiograph(self, frame: int) -> Radiograph:
        pixels, ras_from_ijk = read_volume_file(self._path, self._check_size, ignore_progress)
        return Radiograph(pixels[0], grid_spacing(*np.linalg.norm(ras_from_ijk[:3, :2], axis=0).tolist()))

    @staticmethod
    def _check_size(size: Sequence[int]) -> None:
        if size[2] > 1:
            raise InputError(f"an X-ray must be a 2D image, but this is a volume of {size[2]} slices")
        check_image_size(size[0], size[1])

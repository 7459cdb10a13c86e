"""A DICOM file's header, and its stored values one frame at a time."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import numpy as np
import pydicom
from pydicom import encaps, uid
from pydicom.filereader import data_element_generator

from xraypose.errors import InputError
from xraypose.io.files import TRUNCATED, first_bytes
from xraypose.io.quiet import native_errors_dropped

# Slicer 5.10 has pydicom 2.4, which can only decode a whole file.
_DECODES_BY_FRAME = hasattr(pydicom, "pixels")
# pydicom reads these only with plug-ins that Slicer lacks.
_LEFT_TO_GDCM = (uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1, *uid.JPEGLSTransferSyntaxes)
_PIXEL_LAYOUT = ("Rows", "Columns", "SamplesPerPixel", "BitsAllocated", "BitsStored", "PixelRepresentation")
_SYNTAX_BY_ENCODING = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}


def is_dicom(path: Path) -> bool:
    """Old files have no preamble, and begin at once with one of the first tags of group 2 or 8."""
    start = first_bytes(path, 132)
    return start[128:] == b"DICM" or bool(re.match(rb"[\x02\x08]\x00[\x00-\x20]\x00", start))


class DicomFile:
    """Only the header is read at first. Use it inside `files.reading`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            self.header = pydicom.dcmread(file, stop_before_pixels=True, defer_size="1 MB", force=True)
            self._header_end = file.tell()
        self._syntax = self.header.file_meta.get("TransferSyntaxUID")
        self._syntax = self._syntax or _SYNTAX_BY_ENCODING[self.header.original_encoding]  # type: ignore[index]

    @property
    def frame_count(self) -> int:
        return int(self.header.get("NumberOfFrames") or 1)

    def stored_values(self, frame: int) -> np.ndarray:
        """[row, column], or RGB [row, column, 3]; with no rescaling and no inversion."""
        if not _DECODES_BY_FRAME:
            if self._syntax in _LEFT_TO_GDCM:
                raise InputError(f"its compression ({self._syntax.name}) needs pydicom 3, as in Slicer 5.12")
            values = pydicom.dcmread(self.path).pixel_array
            return values[frame] if self.frame_count > 1 else values
        if self._syntax == uid.DeflatedExplicitVRLittleEndian:
            whole = pydicom.dcmread(self.path)
            return pydicom.pixels.get_decoder(self._syntax).as_array(whole, index=frame)[0]
        with self.path.open("rb") as file:
            options = self._seek_pixels(file)
            if self._syntax in _LEFT_TO_GDCM:
                return self._decoded_by_gdcm(encaps.get_frame(file, frame, number_of_frames=self.frame_count))
            try:
                decoder = pydicom.pixels.get_decoder(self._syntax)
            except NotImplementedError:
                raise InputError(f"its compression ({self._syntax.name}) cannot be read") from None
            return decoder.as_array(file, index=frame, **options)[0]

    def _seek_pixels(self, file: IO[bytes]) -> dict[str, Any]:
        """Go to the first byte of the pixels, make sure that the last is there, and describe them."""
        file.seek(self._header_end)
        implicit, little_endian = self.header.original_encoding
        try:
            element: Any = next(data_element_generator(file, implicit, little_endian, defer_size=0))  # type: ignore[arg-type]
        except (StopIteration, EOFError):
            raise InputError(TRUNCATED) from None
        if not self._syntax.is_encapsulated and file.tell() > self.path.stat().st_size:
            raise InputError(TRUNCATED)
        file.seek(element.value_tell)
        keyword = pydicom.datadict.keyword_for_tag(element.tag)
        return pydicom.pixels.as_pixel_options(self.header, pixel_keyword=keyword, pixel_vr=element.VR)

    def _decoded_by_gdcm(self, compressed: bytes) -> np.ndarray:
        """GDCM is given the one frame under a bare header, so that it neither rescales nor inverts it."""
        import SimpleITK as sitk

        bare = pydicom.Dataset()
        bare.file_meta = pydicom.FileMetaDataset()
        bare.file_meta.TransferSyntaxUID = self._syntax
        bare.SOPClassUID, bare.SOPInstanceUID = uid.SecondaryCaptureImageStorage, uid.generate_uid()
        for keyword in _PIXEL_LAYOUT:
            bare.add(self.header[keyword])
        bare.HighBit, bare.PlanarConfiguration = bare.BitsStored - 1, 0
        grey = bare.SamplesPerPixel == 1
        bare.PhotometricInterpretation = "MONOCHROME2" if grey else self.header.PhotometricInterpretation
        bare.add_new("PixelData", "OB", encaps.encapsulate([compressed]))
        with TemporaryDirectory() as folder, native_errors_dropped():
            bare.save_as(name := f"{folder}/frame.dcm", enforce_file_format=True)
            return sitk.GetArrayFromImage(sitk.ReadImage(name, imageIO="GDCMImageIO"))[0]

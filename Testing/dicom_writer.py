"""Small DICOM files for tests."""

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid


def item(**tags):
    dataset = Dataset()
    for keyword, value in tags.items():
        setattr(dataset, keyword, value)
    return dataset


def dicom(pixels, syntax=uid.ExplicitVRLittleEndian, **tags):
    """A grey image, [row, column] or [frame, row, column]; a DX unless `tags` say otherwise."""
    dataset = item(
        SOPClassUID=uid.CTImageStorage if tags.get("Modality") == "CT" else uid.SecondaryCaptureImageStorage,
        SOPInstanceUID=uid.generate_uid(),
        Modality="DX",
        PatientName="Secret^Name",
        PatientID="SECRET-ID",
        Rows=pixels.shape[-2],
        Columns=pixels.shape[-1],
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        BitsAllocated=8 * pixels.itemsize,
        BitsStored=8 * pixels.itemsize,
        HighBit=8 * pixels.itemsize - 1,
        PixelRepresentation=int(pixels.dtype.kind == "i"),
        PixelData=pixels.astype(pixels.dtype.newbyteorder("<" if syntax.is_little_endian else ">")).tobytes(),
    )
    if pixels.ndim == 3:
        dataset.NumberOfFrames = len(pixels)
    dataset.update(item(**tags))
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian if syntax.is_compressed else syntax
    if syntax.is_compressed:
        dataset.compress(syntax)
    return dataset


def write_dicom(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    dicom(pixels, **options).save_as(path, enforce_file_format=True)
    return path


def write_series(folder, slices, positions, **tags):
    """Hounsfield units as scanners store them, under names that are in no useful order."""
    tags = {
        "Modality": "CT",
        "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
        "SeriesInstanceUID": uid.generate_uid(),
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "PixelSpacing": [2, 3],
        "SliceThickness": 9,
        "RescaleSlope": 1,
        "RescaleIntercept": -1024,
    } | tags
    names = np.random.default_rng(0).permutation(len(slices))
    return [
        write_dicom(
            folder / f"IM{name}",
            (plane + 1024).astype(np.int16),
            ImagePositionPatient=np.round(position, 4).tolist(),
            **tags,
        )
        for name, plane, position in zip(names, slices, positions, strict=True)
    ]

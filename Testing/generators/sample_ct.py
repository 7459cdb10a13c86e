"""Write xraypose/data/sample_ct.nii.gz. Run from Testing as `python -m generators.sample_ct`."""

import gzip
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import SimpleITK as sitk

from benchmarks.inputs import full_size_ct_path
from xraypose.sample import SAMPLE_CT_PATH

# Steps finer than the scan's noise would only cost bytes, which are better spent on voxels.
STEP_HU = 25
AIR_HU = -950
MOST_BYTES = 3_000_000


def main():
    full = sitk.DICOMOrient(sitk.ReadImage(full_size_ct_path(), sitk.sitkFloat32), "LPS")
    halved = sitk.BinShrink(sitk.Maximum(full, -1000), (2, 2, 1))
    hu = sitk.GetArrayFromImage(halved)
    # A new image carries none of the original's header text.
    sample = sitk.GetImageFromArray(
        np.where(hu < AIR_HU, -1000, np.round(hu / STEP_HU) * STEP_HU).astype(np.int16)
    )
    sample.CopyInformation(halved)
    with TemporaryDirectory() as folder:
        plain = Path(folder) / "sample.nii"
        sitk.WriteImage(sample, plain)
        packed = gzip.compress(plain.read_bytes(), compresslevel=9, mtime=0)
    if len(packed) > MOST_BYTES:
        sys.exit(f"the sample would take {len(packed)} bytes, over the {MOST_BYTES} allowed")
    SAMPLE_CT_PATH.write_bytes(packed)


if __name__ == "__main__":
    main()

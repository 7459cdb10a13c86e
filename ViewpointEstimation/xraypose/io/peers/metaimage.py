"""The images that go with some exports."""

import numpy as np

from xraypose.io.peers.common import lines_of


def metaimage(voxels: np.ndarray, world_from_ijk: np.ndarray) -> bytes:
    """A .mha file of float32 voxels [k, j, i]."""
    spacing = np.linalg.norm(world_from_ijk[:3, :3], axis=0)
    fields = {
        "TransformMatrix": (world_from_ijk[:3, :3] / spacing).T.ravel(),
        "Offset": world_from_ijk[:3, 3],
        "ElementSpacing": spacing,
        "DimSize": voxels.shape[::-1],
    }
    header = (
        "ObjectType = Image\nNDims = 3\nBinaryData = True\nBinaryDataByteOrderMSB = False\n"
        + "".join(f"{name} = {lines_of([values])}" for name, values in fields.items())
        + "ElementType = MET_FLOAT\nElementDataFile = LOCAL\n"
    )
    return header.encode() + voxels.astype("<f4").tobytes()

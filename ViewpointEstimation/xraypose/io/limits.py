"""The largest inputs that are read. Each is checked from the header, before memory is taken."""

from collections.abc import Sequence
from math import prod

from xraypose.errors import InputError
from xraypose.geometry.camera import MAX_IMAGE_SIDE

MAX_CT_VOXELS = 2**31
MAX_IMAGE_PIXELS = 150_000_000
MAX_FRAMES = 10_000
MAX_BONES = 200
MAX_LABEL = 65_535
MAX_CAMERA_FILE_BYTES = 10_000_000

IMAGE_LIMIT = f"{MAX_IMAGE_SIDE} pixels a side and {MAX_IMAGE_PIXELS:,} in all"


def check_ct_size(size: Sequence[int]) -> None:
    """`size` is the number of voxels along i, j and k."""
    shape = "x".join(map(str, size))
    if min(size) < 2:
        raise InputError(f"a CT must be a 3D volume, but this is a 2D image ({shape})")
    if prod(size) > MAX_CT_VOXELS:
        raise InputError(f"the CT has {shape} voxels, and the limit is {MAX_CT_VOXELS:,}; crop or shrink it")


def check_image_size(columns: int, rows: int, frames: int = 1) -> None:
    if max(columns, rows) > MAX_IMAGE_SIDE or columns * rows > MAX_IMAGE_PIXELS:
        raise InputError(f"the image has {columns}x{rows} pixels, and the limit is {IMAGE_LIMIT}")
    if not 1 <= frames <= MAX_FRAMES:
        raise InputError(f"the file has {frames} frames, and only 1 to {MAX_FRAMES} can be read")

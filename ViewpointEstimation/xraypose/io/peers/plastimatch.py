"""Plastimatch's projection matrix file, and the call of `plastimatch drr` that renders the same view."""

import numpy as np

from xraypose.geometry.camera import Camera
from xraypose.geometry.volume import RAS_FROM_LPS
from xraypose.io.peers.common import (
    Context,
    Export,
    Scene,
    along_lps,
    camera_from_front,
    lines_of,
    numbers_in,
    signed_spacing,
)
from xraypose.io.peers.metaimage import metaimage


def export(scene: Scene) -> Export:
    """A mirrored camera has a detector of negative width."""
    camera = scene.camera
    sad = scene.isocentre_distance
    extrinsic = camera.camera_from_ras @ RAS_FROM_LPS
    intrinsic = np.diag([*1 / signed_spacing(camera), 1 / camera.sdd, 0])[:3]
    _, down, beam = extrinsic[:3, :3]
    matrix = lines_of([camera.principal_point, *intrinsic @ extrinsic, [sad], [camera.sdd], beam])
    matrix += f"Extrinsic\n{lines_of(extrinsic)}Intrinsic\n{lines_of(intrinsic)}"
    # Its manual says "row col" for the pairs, but the program takes the column first.
    options = {
        "dim": camera.image_size,
        "detector-size": camera.image_size * signed_spacing(camera),
        "image-center": camera.principal_point,
        "isocenter": RAS_FROM_LPS[:3, :3] @ camera.source + sad * beam,
        "sad": [sad],
        "sid": [camera.sdd],
        "nrm": -beam,
        "vup": -down,
    }
    lines = [f'    --{name} "{lines_of([values]).strip()}"' for name, values in options.items()]
    script = "#!/bin/sh\n" + " \\\n".join(["exec plastimatch drr", *lines, '    "$@"\n'])
    made = Export({".plastimatch.txt": matrix, ".plastimatch.sh": script})
    if scene.ct is None:
        made.notes.append("Plastimatch needs a CT whose axes run along L, P and S; give the CT to get one")
    else:
        ct = along_lps(scene.ct)
        made.files[".plastimatch.mha"] = metaimage(ct.voxels, RAS_FROM_LPS @ ct.ras_from_ijk)
    return made


def camera_of(text: str, context: Context) -> Camera:
    """Its matrix leaves out the principal point, and the file the image's size."""
    values = numbers_in(text.partition("Extrinsic")[0], 19, "a Plastimatch matrix, before 'Extrinsic',")
    (cx, cy), matrix, sdd = values[:2], values[2:14].reshape(3, 4), values[15]
    lengths = np.linalg.norm(matrix[:, :3], axis=1)
    projection = np.array([[1, 0, cx], [0, 1, cy], [0, 0, 1]]) @ matrix @ RAS_FROM_LPS
    size = context.needed_detector("a Plastimatch matrix").image_size
    return camera_from_front(projection, size, sdd * lengths[2] / lengths[:2])

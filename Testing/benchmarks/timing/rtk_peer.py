"""RTK's Joseph projector, given our attenuations and our export of a camera."""

from pathlib import Path
from time import perf_counter

import itk
import numpy as np
from itk import RTK as rtk

from xraypose import export_camera
from xraypose.geometry.volume import RAS_FROM_LPS
from xraypose.render.attenuation import attenuation


class Rtk:
    def __init__(self, ct, folder):
        self._folder, lps_from_ijk = Path(folder), RAS_FROM_LPS @ ct.ras_from_ijk
        # RTK stops at the outermost voxels' centres. A border of air gives those their full thickness.
        self._volume = itk.image_from_array(np.pad(attenuation(ct.voxels), 1))
        self._volume.SetSpacing(ct.spacing.tolist())
        self._volume.SetOrigin((lps_from_ijk @ (-1, -1, -1, 1))[:3].tolist())
        self._volume.SetDirection(itk.matrix_from_array(lps_from_ijk[:3, :3] / ct.spacing))

    def render(self, camera):
        """Line integrals [row, column], and the seconds that the projection alone took."""
        geometry, detector = export_camera(camera, "rtk", self._folder, "view").paths
        reader = rtk.ThreeDCircularProjectionGeometryXMLFileReader.New(Filename=str(geometry))
        reader.GenerateOutputInformation()
        image = itk.Image[itk.F, 3]
        projector = rtk.JosephForwardProjectionImageFilter[image, image].New(
            Geometry=reader.GetOutputObject()
        )
        projector.SetInput(0, itk.imread(detector, itk.F))
        projector.SetInput(1, self._volume)
        start = perf_counter()
        projector.Update()
        seconds = perf_counter() - start
        return itk.array_from_image(projector.GetOutput())[0], seconds

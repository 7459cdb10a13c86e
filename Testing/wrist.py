"""The real biplane wrist frames of the shared data."""

import numpy as np

from xraypose import read_camera, read_ct, read_radiograph

FRAMES = ("0002", "0099", "0158")


def radius(folder):
    return read_ct(folder / "rad_dcm_cropped.tif", voxel_size=(0.39625, 0.39625, 0.625))


def cameras(folder):
    return [read_camera(folder / f"xr_calib_wrist_cam0{number}.txt") for number in (1, 2)]


def radiographs(folder, frame):
    return [read_radiograph(folder / f"xr_rad_uln_cam0{number}_UND.{frame}.tif") for number in (1, 2)]


def lab_from_bone(result, calibration):
    return np.linalg.solve(calibration.camera_from_ras, result.camera.camera_from_ras)

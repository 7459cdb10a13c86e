"""The checks behind "Reload and Test" and ctest. They use the sample, and download nothing."""

from dataclasses import replace
from unittest import TestCase

import numpy as np
import slicer

from ViewpointEstimationLib.logic.Images import parentFromIjk
from ViewpointEstimationLib.logic.Logic import Logic
from ViewpointEstimationLib.logic.Outputs import Outputs
from xraypose.geometry.volume import TISSUE_HU, transform_points
from xraypose.threads import Progress, ignore_progress


def pixelsThroughNodes(outputs: Outputs, points: np.ndarray) -> np.ndarray:
    """The (column, row) on which RAS points cast their shadows, worked out from the output nodes alone."""
    flatFromRas = slicer.util.arrayFromTransformMatrix(outputs["ctToRadiograph"])
    ijkFromRas = np.linalg.inv(parentFromIjk(outputs["xray"])) @ flatFromRas
    source = transform_points(ijkFromRas, np.array(outputs["sourceCamera"].GetPosition()))
    rays = transform_points(ijkFromRas, points) - source
    return source[:2] - rays[:, :2] * source[2] / rays[:, 2:]


def landmarkErrors(logic: Logic, progress: Progress = ignore_progress, *, mirrored: bool) -> np.ndarray:
    """Estimate the sample's pose. How many pixels from their true places do points all over the body land?"""
    truth = logic.loadSample(progress)
    if mirrored:
        radiograph = logic.radiographs.radiograph(logic.parameters.radiograph)
        flipped = replace(radiograph, pixels=radiograph.pixels[:, ::-1])
        logic.parameters.radiograph = logic.radiographs.add(flipped, "Mirrored sample X-ray")
    logic.estimate(progress=progress)
    landmarks = logic.pose.ct.points_above(TISSUE_HU)
    landmarks = landmarks[truth.sees(landmarks)]
    expected = truth.project(landmarks)
    if mirrored:
        expected[:, 0] = truth.image_size[0] - 1 - expected[:, 0]
    return np.linalg.norm(pixelsThroughNodes(logic.outputs, landmarks) - expected, axis=1)


def checkEstimate(test: TestCase, logic: Logic, progress: Progress, *, mirrored: bool) -> None:
    test.assertLess(landmarkErrors(logic, progress, mirrored=mirrored).max(), 1, "pixels from the true place")
    result = logic.pose.result
    test.assertEqual(result and (result.verdict, result.mirrored), ("reliable", mirrored))


def checkLiveDrr(test: TestCase, logic: Logic, progress: Progress) -> None:
    logic.loadSample(progress)
    logic.startLive()
    front = slicer.util.arrayFromVolume(logic.outputs["liveDrr"]).copy()
    logic.live.cArm.setView("PA")
    logic.draw()
    back = slicer.util.arrayFromVolume(logic.outputs["liveDrr"])
    logic.stopLive()
    asItIs, flipped = (np.corrcoef(front.ravel(), each.ravel())[0, 1] for each in (back, back[..., ::-1]))
    test.assertGreater(flipped, max(asItIs, 0.9), "the PA view should be nearly a mirror of the AP view")

"""The checks behind "Reload and Test" and ctest. They use the sample, and download nothing."""

from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import TestCase

from ViewpointEstimationLib.logic import Packages
from ViewpointEstimationLib.logic.Classifiers import knownModels
from ViewpointEstimationLib.logic.CtInput import addCt
from ViewpointTrainingLib.logic.Logic import Logic
from xraypose.io.model_file import read_sealed
from xraypose.sample import sample_ct
from xraypose.threads import Progress

TINY = ("--input-size", "32", "--classes", "300", "--batch-size", "32", "--threads", "1")
"""Options for a model that takes seconds."""


def checkFailure(test: TestCase, logic: Logic, python: str, progress: Progress) -> None:
    """A worker starts and reports back, whether or not it has torch."""
    with TemporaryDirectory() as folder:
        (ct := Path(folder, "damaged.nrrd")).write_text("not a volume")
        logic.start([ct], folder, python=python, options=TINY)
        test.assertIsNone(logic.wait(progress))
        test.assertRegex(logic.run.problem if logic.run else "", "damaged.nrrd|training needs")


def checkTraining(test: TestCase, logic: Logic, python: str, progress: Progress) -> None:
    if not python and Packages.missing(Packages.TRAINING):
        test.skipTest("training needs torch, or another Python that has it")
    with TemporaryDirectory() as folder:
        logic.start([addCt(sample_ct(), "CT")], folder, python=python, options=(*TINY, "--steps", "100"))
        model = logic.wait(progress)
        assert logic.run and model, logic.run and logic.run.problem
        knownModels.remove(str(model))
        test.assertEqual(list(Path(folder).iterdir()), [model], "only the model should be left")
        test.assertTrue(read_sealed(model))
        first, *_, last = (event["validation_loss"] for event in logic.run.events("validation"))
        test.assertLess(last, first, "the loss should fall")

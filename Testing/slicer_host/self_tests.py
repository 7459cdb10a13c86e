"""For `--python-script`, in the host or in Slicer itself: run the modules' self-tests as ctest does."""

import sys
import traceback
import unittest

import slicer

status = 1
try:
    import ViewpointEstimation
    import ViewpointTraining
    import xraypose

    print("Testing", ViewpointEstimation.__file__, "with", xraypose.__file__)
    cases = ViewpointEstimation.ViewpointEstimationTest, ViewpointTraining.ViewpointTrainingTest
    tests = unittest.TestSuite(map(unittest.defaultTestLoader.loadTestsFromTestCase, cases))
    outcome = unittest.TextTestRunner(sys.stdout).run(tests)
    status = int(not (outcome.testsRun and outcome.wasSuccessful()))
except Exception:
    traceback.print_exc()
finally:
    slicer.util.exit(status)

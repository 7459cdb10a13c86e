"""For `--python-script`, in the host or in Slicer itself: run the module's self-tests as ctest does."""

import sys
import traceback
import unittest

import slicer

status = 1
try:
    import ViewpointEstimation
    import xraypose

    print("Testing", ViewpointEstimation.__file__, "with", xraypose.__file__)
    tests = unittest.defaultTestLoader.loadTestsFromTestCase(ViewpointEstimation.ViewpointEstimationTest)
    outcome = unittest.TextTestRunner(sys.stdout).run(tests)
    status = int(not (outcome.testsRun and outcome.wasSuccessful()))
except Exception:
    traceback.print_exc()
finally:
    slicer.util.exit(status)

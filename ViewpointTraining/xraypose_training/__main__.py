"""`python -m xraypose_training`, which is how Slicer and torchrun start training."""

import sys

from xraypose_training.cli import main

sys.exit(main())

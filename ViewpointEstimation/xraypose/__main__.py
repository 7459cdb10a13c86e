"""`python -m xraypose`."""

import sys

from xraypose.cli import main

sys.exit(main())

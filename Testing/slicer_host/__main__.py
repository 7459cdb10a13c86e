"""`python -m slicer_host` takes the options of Slicer's that the tests need, and passes on the rest."""

import runpy
import sys
from argparse import ArgumentParser

from slicer_host import MODULE_FOLDERS
from slicer_host.application import Host
from slicer_host.scene import no_swallowed_errors

NEVER_EXITED = 99

parser = ArgumentParser(allow_abbrev=False)
parser.add_argument("--no-splash", action="store_true")
parser.add_argument("--no-main-window", action="store_true")
parser.add_argument("--additional-module-paths", nargs="+", default=MODULE_FOLDERS)
parser.add_argument("--python-script")
options, rest = parser.parse_known_args()

host = Host(options.additional_module_paths, main_window=not options.no_main_window)
if options.python_script is None:
    host.open_module()
    sys.exit(host.app.exec())
sys.argv = [options.python_script, *rest]
with no_swallowed_errors():
    runpy.run_path(options.python_script, run_name="__main__")
# Slicer would now wait for ever.
sys.exit(NEVER_EXITED if host.exit_status is None else host.exit_status)

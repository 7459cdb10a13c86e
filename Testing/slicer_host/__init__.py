"""A stand-in for the Slicer application, for tests. It never ships.

The MRML scene, the logics and the 2D and 3D views are Slicer's own, from slicer-core. The window is
PySide6, which the module sees only through `pythonqt`, and so only by the names in `api`.
"""

from pathlib import Path

MODULE_FOLDER = Path(__file__).resolve().parents[2] / "ViewpointEstimation"
MODULE_FOLDERS = (MODULE_FOLDER, MODULE_FOLDER.with_name("ViewpointTraining"))

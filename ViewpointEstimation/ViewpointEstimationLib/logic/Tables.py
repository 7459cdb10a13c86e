"""Rows into a table node."""

from collections.abc import Mapping, Sequence
from typing import Any

import slicer
import vtk

from ViewpointEstimationLib.logic.Parameters import Node
from xraypose.io.tables import safe_cell

_ARRAYS = {str: vtk.vtkStringArray, int: vtk.vtkIntArray, float: vtk.vtkDoubleArray}


def fillTable(node: Node, rows: Sequence[Mapping[str, Any]]) -> None:
    """The first row names the columns. Text stays text when the table is saved for a spreadsheet."""
    with slicer.util.NodeModify(node):
        node.RemoveAllColumns()
        for name, first in rows[0].items():
            column = next(array for kind, array in _ARRAYS.items() if isinstance(first, kind))()
            column.SetName(name)
            for row in rows:
                column.InsertNextValue(safe_cell(row[name]))
            node.AddColumn(column)
        node.SetUseColumnTitleAsColumnHeader(True)

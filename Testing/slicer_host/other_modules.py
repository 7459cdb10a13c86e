"""Stand-ins for the parts of Slicer that the module calls on. They record what they are given."""

from types import SimpleNamespace

import slicer
from PySide6 import QtCore, QtWidgets


class ctkDICOMDatabase(QtCore.QObject):
    def __init__(self):
        super().__init__()
        self.files = {}

    def fileForInstance(self, uid):
        return str(self.files.get(uid, ""))


class qSlicerCLIModuleWidget(QtWidgets.QWidget):
    node = None

    def setCurrentCommandLineModuleNode(self, node):
        self.node = node


class qSlicerAbstractModule(QtCore.QObject):
    """General Registration, which slicer-core lacks. It runs nothing."""

    def __init__(self):
        super().__init__()
        self.widget, self.parameters = qSlicerCLIModuleWidget(), {}

    def widgetRepresentation(self):
        return self.widget


def cli_module(registration):
    """`slicer.cli`."""

    def createNode(cliModule):
        return slicer.mrmlScene.AddNewNodeByClass("vtkMRMLCommandLineModuleNode")

    def setNodeParameters(node, parameters):
        assert all(isinstance(value, str | int | float | slicer.vtkMRMLNode) for value in parameters.values())
        registration.parameters[node.GetID()] = parameters

    return SimpleNamespace(createNode=createNode, setNodeParameters=setNodeParameters)


def sample_data_module(sources):
    """`SampleData`, with the keywords that Slicer's takes and its check on their lengths."""

    def register(*, category, sampleName, uris, fileNames, nodeNames, customDownloader, thumbnailFileName):
        assert len(uris) == len(fileNames) == len(nodeNames)
        sources[sampleName] = SimpleNamespace(load=customDownloader, thumbnail=thumbnailFileName)

    return SimpleNamespace(SampleDataLogic=SimpleNamespace(registerCustomSampleDataSource=register))

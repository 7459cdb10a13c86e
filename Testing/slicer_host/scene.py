"""Slicer's real scene and logics, with no Qt and no views."""

import os
import sys
import tempfile
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace

import slicer
import vtk


@cache
def start_scene():
    """Sets `slicer.mrmlScene`, once for the process, and returns the logics."""
    scene = slicer.mrmlScene = slicer.vtkMRMLScene()
    scene.AddNode(slicer.vtkMRMLCrosshairNode())
    scene.RegisterNodeClass(slicer.vtkMRMLCommandLineModuleNode())
    application = slicer.vtkSlicerApplicationLogic()
    application.SetMRMLScene(scene)
    application.SetSliceLogics(vtk.vtkCollection())
    application.SetViewLogics(vtk.vtkCollection())
    colours = application.GetColorLogic()
    colours.SetMRMLScene(scene)
    colours.AddDefaultColorNodes()
    application.SetModuleLogic("Colors", colours)
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene, True)

    folder, files, cache_manager = (
        tempfile.TemporaryDirectory(),
        slicer.vtkDataIOManager(),
        slicer.vtkCacheManager(),
    )
    cache_manager.SetRemoteCacheDirectory(folder.name)
    files.SetCacheManager(cache_manager)
    scene.SetDataIOManager(files)

    slicer.util.startupEnvironment = os.environ.copy

    modules = {
        "Volumes": slicer.vtkSlicerVolumesLogic(),
        "Markups": slicer.vtkSlicerMarkupsLogic(),
        "Transforms": slicer.vtkSlicerTransformLogic(),
        "Cameras": slicer.vtkSlicerCamerasModuleLogic(),
        "Segmentations": slicer.vtkSlicerSegmentationsModuleLogic(),
        "Tables": slicer.vtkSlicerTablesLogic(),
        "Sequences": slicer.vtkSlicerSequencesLogic(),
    }
    for name, logic in modules.items():
        logic.SetMRMLApplicationLogic(application)
        logic.SetMRMLScene(scene)
        application.SetModuleLogic(name, logic)
    return SimpleNamespace(application=application, folder=folder, **modules)


@contextmanager
def no_swallowed_errors():
    """Fail on an exception in a VTK observer or a Qt slot, both of which print it and carry on."""
    swallowed, hook = [], sys.excepthook
    sys.excepthook = lambda kind, error, traceback: swallowed.append(error)
    try:
        yield
    finally:
        sys.excepthook = hook
    if swallowed:
        raise AssertionError(f"{len(swallowed)} exceptions were swallowed; this is the first") from swallowed[
            0
        ]


def save_scene(path):
    assert slicer.mrmlScene.WriteToMRB(str(path))


def open_scene(path, *, clear=True):
    assert slicer.mrmlScene.ReadFromMRB(str(path), clear)

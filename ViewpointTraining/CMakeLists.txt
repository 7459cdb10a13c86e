# Only the files in these two lists ship. `./run package --update-lists` rewrites them from the folder.
set(MODULE_PYTHON_SCRIPTS
  ViewpointTraining.py
  ViewpointTrainingLib/SelfTest.py
  ViewpointTrainingLib/__init__.py
  ViewpointTrainingLib/logic/Cts.py
  ViewpointTrainingLib/logic/Logic.py
  ViewpointTrainingLib/logic/Run.py
  ViewpointTrainingLib/logic/Worker.py
  ViewpointTrainingLib/logic/__init__.py
  ViewpointTrainingLib/panel/CtList.py
  ViewpointTrainingLib/panel/Monitor.py
  ViewpointTrainingLib/panel/Panel.py
  ViewpointTrainingLib/panel/Plots.py
  ViewpointTrainingLib/panel/Preferences.py
  ViewpointTrainingLib/panel/__init__.py
  xraypose_training/__init__.py
  xraypose_training/__main__.py
  xraypose_training/anatomy.py
  xraypose_training/augment.py
  xraypose_training/checkpoint.py
  xraypose_training/cli.py
  xraypose_training/dissection.py
  xraypose_training/experiments/__init__.py
  xraypose_training/experiments/augmentation.py
  xraypose_training/experiments/azimuth.py
  xraypose_training/experiments/command.py
  xraypose_training/experiments/drrs.py
  xraypose_training/experiments/euler.py
  xraypose_training/experiments/fourier_rendering.py
  xraypose_training/experiments/lab.py
  xraypose_training/experiments/pascal3d.py
  xraypose_training/experiments/plots.py
  xraypose_training/experiments/quaternion.py
  xraypose_training/experiments/request.py
  xraypose_training/experiments/runner.py
  xraypose_training/experiments/tables.py
  xraypose_training/experiments/test_time_crops.py
  xraypose_training/experiments/timetable.py
  xraypose_training/export.py
  xraypose_training/fit.py
  xraypose_training/fit_options.py
  xraypose_training/grids.py
  xraypose_training/hardware.py
  xraypose_training/job.py
  xraypose_training/learner.py
  xraypose_training/loop.py
  xraypose_training/material.py
  xraypose_training/methods/__init__.py
  xraypose_training/methods/angles.py
  xraypose_training/methods/autoencoder.py
  xraypose_training/methods/categories.py
  xraypose_training/methods/labels.py
  xraypose_training/methods/method.py
  xraypose_training/methods/quaternions.py
  xraypose_training/networks.py
  xraypose_training/optimizer.py
  xraypose_training/patients.py
  xraypose_training/photographs/__init__.py
  xraypose_training/photographs/jitter.py
  xraypose_training/photographs/material.py
  xraypose_training/photographs/pascal3d.py
  xraypose_training/photographs/source.py
  xraypose_training/pool.py
  xraypose_training/scanner.py
  xraypose_training/schedule.py
  xraypose_training/settings.py
  xraypose_training/source.py
  xraypose_training/terminal.py
  xraypose_training/views.py
  xraypose_training/worker.py
  )

set(MODULE_PYTHON_RESOURCES
  Resources/Icons/ViewpointTraining.png
  xraypose_training/py.typed
  )

slicerMacroBuildScriptedModule(
  NAME ViewpointTraining
  SCRIPTS ${MODULE_PYTHON_SCRIPTS}
  RESOURCES ${MODULE_PYTHON_RESOURCES}
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT ViewpointTraining.py)
endif()

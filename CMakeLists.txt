cmake_minimum_required(VERSION 3.20.6...3.28.0 FATAL_ERROR)

project(XRayViewpoint)

# The catalogue's checks and Resources/package_extension.py read these lines: keep each one literal string.
set(EXTENSION_HOMEPAGE "https://github.com/OWNER/SlicerXRayViewpoint")
set(EXTENSION_CONTRIBUTORS "XRayViewpoint developers")
set(EXTENSION_DESCRIPTION "Finds from where an X-ray was taken, relative to a CT, with no starting guess, no training and no GPU, and gives the pose as a transform. Also draws a DRR that follows the 3D view.")
set(EXTENSION_ICONURL "https://raw.githubusercontent.com/OWNER/SlicerXRayViewpoint/main/Resources/Icons/XRayViewpoint.png")
set(EXTENSION_SCREENSHOTURLS "https://raw.githubusercontent.com/OWNER/SlicerXRayViewpoint/main/Resources/Screenshots/estimate.png https://raw.githubusercontent.com/OWNER/SlicerXRayViewpoint/main/Resources/Screenshots/live-drr.png")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(ViewpointEstimation)
add_subdirectory(ViewpointTraining)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})

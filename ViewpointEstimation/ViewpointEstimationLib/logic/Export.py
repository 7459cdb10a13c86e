"""The pose that is shown, in another program's format."""

from itertools import count
from pathlib import Path

from ViewpointEstimationLib.logic.Images import voxelsOf
from ViewpointEstimationLib.logic.Outputs import Outputs
from ViewpointEstimationLib.logic.Pose import Pose
from xraypose.estimate.export import Exported, export_camera
from xraypose.io.files import blaming, check_folder
from xraypose.io.radiograph import Radiograph
from xraypose.io.result_names import name_key
from xraypose.threads import Progress, run_with_progress


def exportPose(pose: Pose, outputs: Outputs, to: str, folder: Path, progress: Progress) -> Exported:
    """The files are called pose, pose-2 and so on: a node's name may be a patient's, and none is replaced."""
    camera, ct, radiograph = pose.camera, pose.ct, Radiograph(voxelsOf(outputs["xray"])[0].copy())
    check_folder(folder)
    with blaming(folder):
        taken = {name_key(path.name).partition(".")[0] for path in folder.glob("*")}
    names = (f"pose-{number}".removesuffix("-1") for number in count(1))
    name = next(each for each in names if each not in taken)
    return run_with_progress(
        lambda _: export_camera(camera, to, folder, name, ct=ct, radiograph=radiograph),
        lambda done, _: progress(done, "Exporting"),
    )

"""Other programs render from our exports, by the examples in docs/other-tools.md, and see what we do."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from scipy import ndimage

import xraypose
from manual.pages import ROOT, blocks
from manual.stand_ins import save_volume
from xraypose import Camera, Radiograph, Renderer, Volume
from xraypose.cli import main
from xraypose.geometry.metrics import geodesic_degrees, projected_error
from xraypose.io.result_files import write_camera
from xraypose.render.attenuation import attenuation

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore:builtin type")]
DETECTOR = {"image_size": (90, 60), "pixel_spacing": (4.0, 6.5), "principal_point": (31.5, 37.5), "sdd": 1150}


def example(heading):
    return next(
        block.code for block in blocks(ROOT / "docs" / "other-tools.md") if block.heading.startswith(heading)
    )


def run_example(heading):
    exec(example(heading), names := {})
    return names


@pytest.fixture(scope="module")
def ct(sample_ct):
    """Half the size, far from the origin, with j reversed. Tools differ at its faces, so those are air."""
    voxels = ndimage.uniform_filter(np.maximum(sample_ct.voxels, -1000), (1, 2, 2))[:, ::-2, ::2]
    ras_from_ijk = sample_ct.ras_from_ijk @ np.diag([2, -2, 1, 1])
    ras_from_ijk[:3, 3] = (200, -150, -900)
    return Volume(np.pad(voxels, 2, constant_values=-1000), ras_from_ijk)


@pytest.fixture
def export(ct, tmp_path, monkeypatch):
    def run(camera, to):
        write_camera("film.json", camera)
        assert main(["export", "film.json", "--to", to, "--ct", "ct.nii.gz", "--out", "exports"]) == 0

    monkeypatch.chdir(tmp_path)
    save_volume("ct.nii.gz", ct, ct.voxels)
    return run


@pytest.fixture(params=[False, True], ids=["as seen", "mirrored"])
def camera(ct, request):
    return Camera.from_c_arm(-130, 20, 15, isocentre=ct.centre, sod=800, mirrored=request.param, **DETECTOR)


def assert_same_view(name, theirs, ct, densities, camera):
    """Half a pixel's error in either direction would fail."""
    renderer = Renderer(Volume(densities, ct.ras_from_ijk), density=lambda values: values.astype(np.float32))
    ours = renderer.render(camera, voxel_size=0)
    errors = [
        np.sqrt(np.mean((np.squeeze(theirs) - ndimage.shift(ours, shift, order=1)) ** 2)) / ours.max()
        for shift in [(0, 0), (0.5, 0), (-0.5, 0), (0, 0.5), (0, -0.5)]
    ]
    print(f"{name}: {errors[0]:.2%} of the peak, RMS; with half a pixel's shift, {min(errors[1:]):.2%}")
    assert errors[0] < 0.01
    assert errors[0] < 0.7 * min(errors[1:])


def test_diffdrr(export, ct, camera):
    pytest.importorskip("diffdrr")
    export(camera, "diffdrr")
    names = run_example("DiffDRR")
    drr, saved, torch = names["drr"], names["camera"], names["torch"]
    assert_same_view("DiffDRR", names["image"].numpy(), ct, drr.density.numpy().T, camera)
    rot, xyz = (torch.tensor([saved[key]]) for key in ("rot", "xyz"))
    from_angles = drr(rot, xyz, parameterization="euler_angles", convention="ZXY")
    assert (from_angles - names["image"]).abs().mean() < 1e-3 * from_angles.max()


@pytest.mark.parametrize("orientation", ["AP", "PA", None])
def test_a_pose_made_in_diffdrr_is_read(export, ct, orientation):
    torch = pytest.importorskip("torch")
    pytest.importorskip("diffdrr")
    from diffdrr.data import read
    from diffdrr.drr import DRR
    from diffdrr.pose import convert

    options = {"sdd": 1020.0, "height": 50, "width": 71, "delx": 6.0, "dely": 8.0, "x0": 30.0, "y0": -20.0}
    options["reverse_x_axis"] = orientation != "AP"
    place = {"AP": [10.0, 800, -20], "PA": [10.0, -800, -20], None: [10.0, -20, -800]}[orientation]
    pose = convert(
        torch.tensor([[0.5, 0.2, -0.1]]),
        torch.tensor([place]),
        parameterization="euler_angles",
        convention="ZXY",
    )
    drr = DRR(read("ct.nii.gz", orientation=orientation), **options)
    content = {"drr": options | {"orientation": orientation}, "final_pose": pose.matrix.tolist()}
    Path("xvr.json").write_text(json.dumps(content))
    camera = xraypose.read_camera("xvr.json", ct=ct)
    assert_same_view("From DiffDRR", drr(pose).numpy(), ct, drr.density.numpy().T, camera)


def test_diffdrrs_own_registration_converges_from_our_pose(export, ct, monkeypatch):
    torch = pytest.importorskip("torch")
    pytest.importorskip("diffdrr")
    # DiffDRR imports these for parts that are not used here, and they do not load beside every torch.
    for name in ("timm", "torchvision", "torchvision.transforms", "torchvision.transforms.functional"):
        monkeypatch.setitem(sys.modules, name, Mock())
    from diffdrr.metrics import NormalizedCrossCorrelation2d
    from diffdrr.registration import Registration

    detector = {"image_size": (96, 72), "pixel_spacing": (4.5, 5.0), "principal_point": (40, 40), "sdd": 1150}
    truth = Camera.from_c_arm(150, 10, 5, isocentre=ct.centre, sod=800, **detector)
    export(truth, "diffdrr")
    names = run_example("DiffDRR")
    drr, xray = names["drr"], names["image"]
    detector.pop("image_size")
    found = xraypose.Estimator(ct).estimate(Radiograph(xray.numpy().squeeze(), **detector)).camera
    body = ct.points_above(200)

    export(found, "diffdrr")
    saved = json.loads(Path("exports/film.diffdrr.json").read_text())
    model = Registration(drr, *(torch.tensor([saved[key]]) for key in ("rot", "xyz")), "euler_angles", "ZXY")
    groups = [{"params": [model.rotation], "lr": 2e-3}, {"params": [model.translation], "lr": 0.4}]
    optimizer, similarity = torch.optim.Adam(groups, maximize=True), NormalizedCrossCorrelation2d()
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 40)
    for _ in range(40):
        optimizer.zero_grad()
        (score := similarity(xray, model())).backward()
        optimizer.step()
        schedule.step()
    Path("end.json").write_text(json.dumps(saved | {"pose": model.pose.matrix.tolist()}))
    end = xraypose.read_camera("end.json")
    before, after = (projected_error(each, truth, body) for each in (found, end))
    print(f"From {before:.2f} mm to {after:.2f} mm on the detector; correlation {score.item():.5f}")
    assert after < 0.2
    assert geodesic_degrees(end.rotation, truth.rotation) < 0.1
    assert score > 0.9999


def test_nanodrr(export, ct, camera):
    pytest.importorskip("nanodrr")
    export(camera, "nanodrr")
    names = run_example("nanodrr")
    densities = names["subject"].image.numpy().squeeze()
    assert_same_view("nanodrr", names["image"].numpy(), ct, densities, camera)


def test_rtk(export, ct, camera):
    pytest.importorskip("itk")
    export(camera, "rtk")
    save_volume("attenuation.mha", ct, attenuation(ct.voxels))
    assert_same_view("RTK", run_example("RTK")["image"], ct, attenuation(ct.voxels), camera)


@pytest.mark.skipif(not shutil.which("plastimatch"), reason="needs Plastimatch")
def test_plastimatch(export, ct, camera):
    export(camera, "plastimatch")
    copy = xraypose.read_ct("exports/film.plastimatch.mha")
    save_volume("exports/film.plastimatch.mha", copy, attenuation(copy.voxels))
    subprocess.run([*example("Plastimatch").split(), "-P", "none"], check=True, capture_output=True)
    centimetres = np.frombuffer(Path("view0000.pfm").read_bytes()[-4 * 90 * 60 :], np.float32).reshape(60, 90)
    assert_same_view("Plastimatch", 10 * centimetres, ct, attenuation(ct.voxels), camera)
    theirs, ours = (
        np.array(re.sub("Extrinsic|Intrinsic", "", Path(name).read_text()).split(), float)
        for name in ("view0000.txt", "exports/film.plastimatch.txt")
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-3)

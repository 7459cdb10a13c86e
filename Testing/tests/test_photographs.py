"""PASCAL3D+ pictures: their conventions, their jitter, and learning from pictures that VTK renders."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps
from scipy import ndimage
from scipy.io import loadmat, savemat

from experiment_runs import experiment
from xraypose import Classifier, InputError, cli
from xraypose.geometry.metrics import geodesic_degrees
from xraypose_training.cli import main

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.full

from xraypose_training.photographs.jitter import jittered_poses, warped  # noqa: E402
from xraypose_training.photographs.pascal3d import (  # noqa: E402
    Sighting,
    read_sightings,
    read_synthetic,
    rotations_of,
    view_of,
)

GENERATOR = Path(__file__).parents[1] / "generators" / "pascal_pictures.py"
POINT = np.array([0.3, -0.4, 0.2])


def as_the_toolkit_projects(point, azimuth, elevation, theta, distance):
    """From the principal point, over the focal length, as project_3d.m of the data set's authors has it."""
    a, e, t = np.radians([azimuth, elevation, theta])
    centre = distance * np.array([np.cos(e) * np.sin(a), -np.cos(e) * np.cos(a), np.sin(e)])

    def turn(angle):
        return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])

    seen = point - centre
    seen[:2] = turn(-a) @ seen[:2]
    seen[1:] = turn(e - np.pi / 2) @ seen[1:]
    return turn(t) @ (seen[:2] / -seen[2]) * (1, -1)


def as_we_project(point, rotation, distance):
    x, y, z = rotation @ point
    return np.array([x, y]) / (z + distance)


def rotation_at(*angles):
    return rotations_of([Sighting(Path(), angles)]).as_matrix()[0]


@given(st.floats(0, 360), st.floats(-90, 90), st.floats(-180, 180))
def test_our_rotation_projects_as_the_data_sets_toolkit_does(azimuth, elevation, theta):
    ours = as_we_project(POINT, rotation_at(azimuth, elevation, theta), 3)
    assert ours == pytest.approx(as_the_toolkit_projects(POINT, azimuth, elevation, theta, 3), abs=1e-9)


@settings(max_examples=15)
@given(st.integers(0, 1000))
def test_a_jittered_picture_shows_a_point_where_its_label_does(seed):
    """The point lies on the card that faces the camera. A flip shows its twin on the object's other side."""
    rotation, tangent, side = rotation_at(50, 30, 10), 0.5, 96
    point = rotation.T @ (0.25, -0.15, 0)
    (turned,), new_from_old = jittered_poses(rotation[None], np.array([tangent]), np.random.default_rng(seed))
    flipped = np.linalg.det(new_from_old[0]) < 0
    assert 0 < geodesic_degrees(turned, rotation_at(-50, 30, -10) if flipped else rotation) < 6
    before, after = (
        (as_we_project(each, seen_by, 1) / tangent + 1) * side / 2 - 0.5
        for each, seen_by in ((point, rotation), (point * (-1 if flipped else 1, 1, 1), turned))
    )
    rows, columns = np.indices((side, side))
    picture = torch.tensor(np.exp(-((columns - before[0]) ** 2 + (rows - before[1]) ** 2) / 4)).float()
    assert ndimage.center_of_mass(warped(picture[None], new_from_old)[0].numpy())[::-1] == pytest.approx(
        after, abs=0.02
    )


def test_the_reader_keeps_the_thesis_split_and_skips_what_has_no_fine_viewpoint(tmp_path):
    def thing(azimuth, name="car", distance=5.0, **more):
        view = {
            "azimuth": azimuth,
            "elevation": 10,
            "theta": 3,
            "distance": distance,
            "focal": 1,
            "viewport": 2000,
        }
        return {"class": name, "bbox": [3, 5, 12, 8], "viewpoint": view, "truncated": 0, "occluded": 0} | more

    crowd = [thing(1), thing(2, occluded=1), thing(3, truncated=1), thing(4, "bus"), thing(5, distance=0)]
    crowd.append(thing(6, viewpoint=np.zeros((0, 0))))
    structs = np.array([tuple(each.values()) for each in crowd], [(name, object) for name in crowd[0]])
    files = {"pascal/a": structs, "pascal/b": structs, "pascal/unlisted": thing(7), "imagenet/c": thing(8)}
    for name, objects in files.items():
        (path := tmp_path / "Annotations" / f"car_{name}.mat").parent.mkdir(parents=True, exist_ok=True)
        savemat(path, {"record": {"filename": f"{path.stem}.png", "objects": objects}})
    (lists := tmp_path / "PASCAL/VOCdevkit/VOC2012/ImageSets/Main").mkdir(parents=True)
    (lists / "train.txt").write_text("a\n")
    (lists / "val.txt").write_text("b\r\n")
    training, test = (read_sightings(tmp_path, "car", lambda: None, test=each) for each in (False, True))
    assert [(each.path.stem, each.angles[0]) for each in training] == [("a", 1), ("a", 2), ("a", 3), ("c", 8)]
    assert test == [Sighting(tmp_path / "Images/car_pascal/b.png", (1, 10, 3), (2, 4, 12, 8), 2000)]

    pixels = np.full((20, 20), 255, np.uint8)
    pixels[4:8, 2:12] = [50] * 5 + [100] * 5
    test[0].path.parent.mkdir(parents=True)
    Image.fromarray(pixels).save(test[0].path)
    square = view_of(test[0], 20).pixels
    assert square[[10, 10, 3], [3, 16, 16]] == pytest.approx([0, 1, 0], abs=0.1)
    (tmp_path / "Annotations/car_pascal/b.mat").write_bytes(b"MATLAB 5.0 and no more")
    with pytest.raises(InputError, match=r"b\.mat: .*damaged"):
        read_sightings(tmp_path, "car", lambda: None, test=True)
    with pytest.raises(InputError, match="no category called 'boat'"):
        read_sightings(tmp_path, "boat", lambda: None, test=True)


def test_a_synthetic_picture_has_its_angles_in_its_name(tmp_path):
    (path := tmp_path / "02958343" / "1a0b" / "02958343_1a0b_a123_e-05_t350_d002.jpg").parent.mkdir(
        parents=True
    )
    path.touch()
    assert read_synthetic(tmp_path, "car") == [Sighting(path, (123, -5, -350))]
    with pytest.raises(InputError, match="no picture here"):
        read_synthetic(tmp_path, "bus")


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    pytest.importorskip("vtkmodules", reason='needs VTK, from the extra "peers"')
    folder = tmp_path_factory.mktemp("pictures")
    screen = ["xvfb-run", "--auto-servernum"] if sys.platform == "linux" else []
    subprocess.run([*screen, sys.executable, GENERATOR, folder, "50"], check=True)
    return folder


def test_vtk_drew_the_objects_where_the_toolkit_projects_them(pictures):
    for file in sorted(pictures.glob("pascal3d/Annotations/*/*.mat"))[::20]:
        thing = loadmat(file, simplify_cells=True)["record"]["objects"]
        view = thing["viewpoint"]
        ray = as_the_toolkit_projects(
            POINT, *(view[name] for name in ("azimuth", "elevation", "theta", "distance"))
        )
        assert 3000 * ray + (view["px"], view["py"]) == pytest.approx(thing["anchors"]["corner"]["location"])


def test_the_experiment_learns_and_drops_empty_classes(pictures, tmp_path):
    """Chance is a median of 90 degrees."""
    folders = ["--train", pictures / "pascal3d", "--synthetic", pictures / "synthetic"]
    rows = experiment(
        "pascal3d", tmp_path, *folders, "--categories", "car", "chair", "--steps", 30, "--batch-size", 32
    )
    means = {arm: row for (group, arm), row in rows.items() if group == "Mean over the categories"}
    assert (len(rows), len(means)) == (21, 7)
    assert all(row["median_degrees"] < 65 and row["steps"] == 60 for row in means.values())
    kept = [
        means[arm]["classes_kept"]
        for arm in ("classes, no jitter or flips", "classes", "classes, with synthetic")
    ]
    assert 0 < kept[0] <= 100 < kept[1] < kept[2] < 20_000
    assert "thesis_median_degrees" not in means["classes"]
    assert rows["car", "classes"]["thesis_median_degrees"] == 5.93


def test_one_model_with_a_head_for_each_category_is_fitted_and_classifies(pictures, tmp_path):
    root, model = pictures / "pascal3d", tmp_path / "model.onnx"
    tiny = [
        "--categories",
        "car",
        "chair",
        "--steps",
        "80",
        "--input-size",
        "32",
        "--batch-size",
        "64",
        "--threads",
        "1",
    ]
    assert (
        main(["fit", str(root), "--synthetic", str(pictures / "synthetic"), "--out", str(model), *tiny]) == 0
    )
    with pytest.raises(InputError, match="categories: car, chair"):
        Classifier(model)
    for category in ("car", "chair"):
        (folder := tmp_path / category).mkdir()
        sightings = read_sightings(root, category, lambda: None, test=True)[:15]
        for each in sightings:
            with Image.open(each.path) as picture:
                ImageOps.scale(picture.crop(each.box), 2).save(folder / f"{each.path.stem}.png")
        assert (
            cli.main(
                map(str, ["classify", folder, "--model", model, "--category", category, "--out", folder])
            )
            == 0
        )
        found = [
            json.loads((folder / f"{each.path.stem}.json").read_text())["rotation"] for each in sightings
        ]
        assert np.median(geodesic_degrees(np.array(found), rotations_of(sightings).as_matrix())) < 25

"""Each experiment on CTs at a tiny size: it must learn something, and write its table and plots."""

import numpy as np
import pytest
import SimpleITK as sitk

from experiment_runs import experiment
from xraypose.sample import SAMPLE_CT_PATH
from xraypose_training.cli import main


def test_the_list_names_all_seven(capsys):
    assert main(["experiment", "--list"]) == 0
    names = [
        "fourier-rendering",
        "azimuth",
        "augmentation",
        "test-time-crops",
        "euler",
        "quaternion",
        "pascal3d",
    ]
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == names


@pytest.mark.parametrize(
    "words",
    [
        "",
        "nothing --train a --test b --out c",
        "euler --train a --out c",
        "euler --train a --test b --out c --minutes nan",
        "euler --train a --test b --out c --synthetic d",
        "pascal3d --train a b --out c",
    ],
)
def test_a_wrong_call_exits_with_2(words):
    with pytest.raises(SystemExit, match="2"):
        main(["experiment", *words.split()])


@pytest.fixture(scope="module")
def cts(tmp_path_factory):
    """The sample, and as another person the same stretched and cut."""
    pytest.importorskip("torch")
    folder = tmp_path_factory.mktemp("cts")
    small = sitk.BinShrink(sitk.ReadImage(SAMPLE_CT_PATH), (2, 2, 2))
    other = small[:, :, 3:]
    other.SetSpacing(np.multiply(other.GetSpacing(), (1.05, 0.95, 1)).tolist())
    for name, image in (("Doe Jane", small), ("Doe John", other)):
        sitk.WriteImage(image, folder / f"{name}.nrrd")
    return ["--train", folder / "Doe Jane.nrrd", "--test", folder / "Doe John.nrrd"]


@pytest.mark.full
def test_fourier_rendering_nears_additive_projection_with_better_kernels_and_more_padding(cts, tmp_path):
    rows = experiment("fourier-rendering", tmp_path, *cts, "--minutes", 5, "--steps", 10, plots=["errors"])
    errors = {key: row["rms_percent_of_peak"] for key, row in rows.items()}
    assert errors["nearest", "padding 2"] > errors["linear", "padding 2"] > errors["cubic", "padding 2"]
    assert errors["cubic", "padding 1"] > 1 > errors["cubic", "padding 3"] > 0


@pytest.mark.full
def test_azimuth_is_learnt(cts, tmp_path):
    """Chance is a median of 90 degrees."""
    rows = experiment("azimuth", tmp_path, *cts, "--steps", 40, "--batch-size", 32)
    assert len(rows) == 15
    assert all(row["median_degrees"] < 30 for (_, arm), row in rows.items() if arm != "regression")
    assert rows["Method", "soft labels"]["thesis_percent_within_30"] == 76.39
    assert {row["steps"] for row in rows.values()} == {40}


@pytest.mark.full
def test_augmentation_learns_with_each_kind_of_image(cts, tmp_path):
    rows = experiment("augmentation", tmp_path, *cts, "--steps", 35, "--batch-size", 32)
    assert len(rows) == 20
    assert all(row["median_degrees"] < 45 for (_, arm), row in rows.items() if "regression" not in arm)


@pytest.mark.full
def test_test_time_crops_learn_and_the_repeats_give_a_range(cts, tmp_path):
    options = ["--steps", 35, "--batch-size", 32, "--repeats", 2]
    rows = experiment("test-time-crops", tmp_path, *cts, *options, plots=["arms", "curves", "entropy"])
    centred = [row for (group, _), row in rows.items() if group == "Centred images"]
    assert len(centred) == 5
    assert all(row["lowest_median_degrees"] < row["median_degrees"] < 30 for row in centred)


@pytest.mark.full
def test_three_angles_are_learnt_within_the_minutes(cts, tmp_path):
    """Chance is a median of 90 degrees for an angle that wraps, and 132 for a rotation."""
    rows = experiment("euler", tmp_path, *cts, "--minutes", 10, "--steps", 150, "--batch-size", 64)
    assert len(rows) == 6
    assert all(row["median_degrees"] < 45 and row["steps"] == 150 for row in rows.values())


@pytest.mark.full
def test_quaternions_are_learnt_and_no_best_class_beats_its_grid(cts, tmp_path):
    """Chance is a median of 132 degrees over all rotations, and about 100 for upright views."""
    rows = experiment("quaternion", tmp_path, *cts, "--steps", 50, "--batch-size", 32)
    assert len(rows) == 21
    assert rows["Classification, views on the grid", "deserno 1000"]["median_degrees"] < 40
    assert rows["Our default, views at any rotation", "hopf 1000"]["median_degrees"] < 100
    assert rows["Classification, views on the grid", "marsaglia 1000"]["grid_floor_degrees"] == pytest.approx(
        13.4, abs=1
    )
    classifiers = [row for row in rows.values() if "grid_floor_degrees" in row]
    assert all(row["best_class_median_degrees"] > row["grid_floor_degrees"] for row in classifiers)


@pytest.mark.full
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--minutes", 0.05], "too few"),
        (["--train", SAMPLE_CT_PATH, "--test", SAMPLE_CT_PATH], "a patient is among both"),
        (["--test", "absent.nii"], "absent.nii"),
        (["--out", SAMPLE_CT_PATH], "not a folder"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(cts, tmp_path, capsys, options, cause):
    assert (
        main([str(word) for word in ("experiment", "euler", *cts, "--out", tmp_path / "out", *options)]) == 1
    )
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not list(tmp_path.iterdir())

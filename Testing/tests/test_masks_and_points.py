"""Masks, label maps and matching points, as users save them."""

import json

import numpy as np
import pytest
import SimpleITK as sitk

from xraypose import InputError
from xraypose.cli.points_table import read_points
from xraypose.io.masks import read_masks

POINTS = ((10, 20.5, -1.234, 12.345, -880), (30, 40, 1, 2, 3), (50, 60, 4, 5, 6))


def save(path, voxels):
    image = sitk.GetImageFromArray(voxels)
    image.SetSpacing((1, 2, 3))
    image.SetOrigin((10, 20, 30))
    sitk.WriteImage(image, path)
    return path


def labels(dtype=np.uint8):
    voxels = np.zeros((6, 7, 8), dtype)
    voxels[1, 2, 3], voxels[3:5, 4, 5] = 2, 7
    return voxels


def save_segmentation(path, layers, notes):
    """Written by hand, after Slicer's description of the format."""
    header = (
        f"NRRD0004\ntype: unsigned char\ndimension: 4\nspace: left-posterior-superior\n"
        f"sizes: {len(layers)} 8 7 6\nspace directions: none (1,0,0) (0,2,0) (0,0,3)\n"
        "kinds: list domain domain domain\nencoding: raw\nspace origin: (10,20,30)\n"
    )
    fields = (f"Segment{n}_{key}:={value}\n" for n, each in enumerate(notes) for key, value in each.items())
    path.write_bytes(f"{header}{''.join(fields)}\n".encode() + np.stack(layers, axis=-1).tobytes())
    return path


@pytest.mark.parametrize(("name", "dtype"), [("m.nii.gz", np.float32), ("m.nrrd", np.int16), ("m.mha", "u4")])
def test_each_label_is_cropped_and_stays_in_its_place(tmp_path, name, dtype):
    masks = read_masks([save(tmp_path / name, labels(dtype))])
    assert {name: mask.voxels.shape for name, mask in masks.items()} == {"2": (3, 3, 3), "7": (4, 3, 3)}
    assert masks["2"].points_above(0).tolist() == [[-13, -24, 33]]


def test_bones_are_named_by_their_files_and_chosen_by_name_or_number(tmp_path):
    paths = [
        save(tmp_path / "Left radius.nii.gz", (labels() > 0) * np.uint8(255)),
        save(tmp_path / "left_radius.seg.nrrd", labels(np.float32) / 7),
        save(tmp_path / "hand.nrrd", labels()),
    ]
    masks = read_masks(paths)
    assert {name: mask.voxels.sum() for name, mask in masks.items()} == {
        **{"Left_radius": 3, "left_radius_2": 2, "hand_2": 1, "hand_7": 2}
    }
    assert list(read_masks(paths, [7, "HAND 2"])) == ["hand_2", "hand_7"]
    with pytest.raises(InputError, match="nothing is labelled ulna; the labels are Left_radius, "):
        read_masks(paths, ["ulna", 7])


def test_slicer_segments_keep_their_names_and_may_overlap(tmp_path):
    notes = [
        {"ID": "a", "Name": "../Ös: <1>", "Layer": 0, "LabelValue": 7},
        {"ID": "b", "Name": "empty", "Layer": 0, "LabelValue": 3},
        {"ID": "c", "Name": "both", "Layer": 1, "LabelValue": 1},
    ]
    layers = [labels(), (labels() > 0).astype(np.uint8)]
    masks = read_masks([save_segmentation(tmp_path / "s.seg.nrrd", layers, notes)])
    assert {name: mask.voxels.sum() for name, mask in masks.items()} == {"Ös_1": 2, "both": 3}
    assert masks["Ös_1"].points_above(0).tolist() == [[-15, -28, 39], [-15, -28, 42]]
    layers[0] = (labels() == 2).astype(np.uint8)
    older = save_segmentation(tmp_path / "o.seg.nrrd", layers, [{"Name": "x"}, {"Name": "y"}])
    assert [mask.voxels.sum() for mask in read_masks([older]).values()] == [1, 3]


@pytest.mark.parametrize(
    ("voxels", "cause"),
    [
        (labels() * 0, "is empty"),
        (labels(np.int16) - 1000, "not a mask"),
        (labels() * 1.1, "not a mask"),
        (np.arange(216, dtype=np.uint8).reshape(6, 6, 6), "more than 200 labels"),
    ],
)
def test_what_is_no_mask_is_refused(tmp_path, voxels, cause):
    with pytest.raises(InputError, match=f"m.nrrd: .*{cause}"):
        read_masks([save(tmp_path / "m.nrrd", voxels)])


@pytest.mark.parametrize(
    "text",
    [
        "column,row,R,A,S\n10,20.5,-1.234,12.345,-880\n30,40,1,2,3\n\n50, 60, 4, 5, 6",
        "label,l,p,s,column,row\nF-1,1.234,-12.345,-880,10,20.5\nF-2,-1,-2,3,30,40\nF-3,-4,-5,6,50,60",
        "Points\nName;S (mm);A;R;Row;Col\nT1;-880;12,345;-1,234;20,5;10\nT2;3;2;1;40;30\nT3;6;5;4;60;50\n",
        ",column,row,R,A,S\n,10,20.5,-1.234,12.345,-880\n,30,40,1,2,3\n,50,60,4,5,6\nTotal:,90,120,4,19,-871",
    ],
)
def test_a_table_of_points(tmp_path, text):
    (tmp_path / "p.csv").write_text(text, "utf-16")
    assert read_points(tmp_path / "p.csv") == POINTS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2,3,4,5\n", "with the headings column, row, R, A and S"),
        ("column,row,R,A,S\n1,2,3,4,5\n", "the table has 1"),
        ("column,row,R,A,S\n1,2,3,4\n", "row 2: s must be a number"),
        ("column,row,R,A,S\n1,2,3,4,5,6\n", "row 2: it has more cells"),
    ],
)
def test_a_bad_table_of_points(tmp_path, text, cause):
    (tmp_path / "p.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_points(tmp_path / "p.csv")


@pytest.mark.parametrize(("system", "signs"), [("LPS", (-1, -1, 1)), ("RAS", (1, 1, 1))])
def test_the_cts_points_may_come_from_slicer(tmp_path, system, signs):
    placed = [{"position": np.multiply(point[2:], signs).tolist()} for point in POINTS]
    points = [{"position": [0, 0, 0], "positionStatus": "undefined"}, *placed]
    markups = tmp_path / "F.mrk.json"
    markups.write_text(json.dumps({"markups": [{"coordinateSystem": system, "controlPoints": points}]}))
    (tmp_path / "p.csv").write_text("column,row\n10,20.5\n30,40\n50,60\n")
    assert read_points(tmp_path / "p.csv", markups) == POINTS
    (tmp_path / "p.csv").write_text("column,row\n" + "1,2\n" * 4)
    with pytest.raises(InputError, match="4 points, but the markups file has 3"):
        read_points(tmp_path / "p.csv", markups)

"""One table, however a spreadsheet saved it."""

import csv
import io
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from xraypose import InputError
from xraypose.cli.cohort_table import read_cohort_table
from xraypose.estimate.job import Job

DEFAULTS = Job(Path(), Path(), geometry={"sdd": 999})
ROWS = [
    ["ct", "xray", "sdd", "pixel_spacing", "mirrored"],
    ["ct/Müller.nii", "a, b;c.png", 1020.5, 1.125, True],
    ["ct/2.nii", "007", None, None, None],
]


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "pairs").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_cohort_table(tmp_path / "pairs", DEFAULTS)

    return read


def assert_as_meant(cohort, folder):
    geometry = {"sdd": 1020.5, "pixel_spacing": (1.125, 1.125), "mirrored": True}
    assert cohort.refused == []
    assert cohort.jobs == [
        Job(folder / "ct" / "Müller.nii", folder / "a, b;c.png", geometry=geometry),
        replace(DEFAULTS, ct=folder / "ct" / "2.nii", xray=folder / "007"),
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (",", ","), (";", ","), ("\t", "."), ("|", ".")])
@pytest.mark.parametrize(
    ("title", "ending"), [("", "\n"), ("Study 4; CT, and X-ray\r\n\r\n", "\r\n"), ("", "\r")]
)
def test_text(read, tmp_path, encoding, separator, mark, title, ending):
    rows = [
        [str(cell).replace(".", mark) if isinstance(cell, float) else cell for cell in row] for row in ROWS
    ]
    csv.writer(text := io.StringIO(), delimiter=separator, lineterminator=ending).writerows([*rows, [""] * 5])
    assert_as_meant(read((title + text.getvalue()).encode(encoding)), tmp_path)


def test_a_workbook_with_the_table_on_its_second_sheet(read, tmp_path):
    sheet = (book := Workbook()).create_sheet()
    for row in [["Title"], [], *ROWS]:
        sheet.append([None, *row])
    book.save(content := io.BytesIO())
    assert_as_meant(read(content.getvalue()), tmp_path)


def test_headings_and_cells_as_people_type_them(read, tmp_path):
    cohort = read(
        "Age; X-Ray ;CT Path;SDD (mm);Pixel Spacing [mm];MIRRORED\n"
        '61;"a, b;c.png";ct\\Müller.nii ;1.020,5 mm;1,125;Yes\n'
        "70;007;./ct/2.nii;N/A;;\n"
        "131;;Total;1020,5;;\n"
    )
    assert_as_meant(cohort, tmp_path)
    assert cohort.ignored == ["Age"]


def test_every_column(read, tmp_path):
    heading = (
        "ct,xray,sod,pixel_spacing,pixel_spacing_y,principal_column,principal_row,frame,series,start,result"
    )
    (job,) = read(f'{heading}\nc,x,"1,020",0.2,0.4,-3,1e2,7.0,3,s.json,p1').jobs
    geometry = {"sdd": 999, "sod": 1020, "pixel_spacing": (0.2, 0.4), "principal_point": (-3, 100)}
    assert job == Job(tmp_path / "c", tmp_path / "x", 7, geometry, tmp_path / "s.json", series=3, name="p1")


@pytest.mark.parametrize(
    ("heading", "cells", "cause"),
    [
        ("sdd", "far", "sdd must be a number from 10"),
        ("sdd", "1.2", "sdd must be a number from 10"),
        ("frame", "1.5", "whole number"),
        ("mirrored", "maybe", "true or false"),
        ("principal_column,principal_row", '"1,024",3', "may be 1.0240 or 1024"),
        ("principal_row", "3", "needs both principal_column and principal_row"),
        ("pixel_spacing", "0,2", "more cells than the heading"),
        ("result", "../up", "plain file name"),
    ],
)
def test_a_bad_row_is_named_and_the_rest_are_kept(read, heading, cells, cause):
    cohort = read(f"ct,xray,{heading}\nc,bad,{cells}\nc,good\n")
    ((xray, error),) = cohort.refused
    assert ([job.xray.name for job in cohort.jobs], xray.name) == (["good"], "bad")
    assert error.cause.startswith("row 2: ")
    assert cause in error.cause


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,b\n1,2", "with the columns ct and xray"),
        ("ct,xray\n", "no rows"),
        ("ct,xray,sdd,SID\n", "several columns give sdd"),
        ("ct,xray,SDD (cm)\n", "must be in millimetres"),
    ],
)
def test_a_bad_table_is_refused(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


@settings(max_examples=200)
@given(st.lists(st.sampled_from([*',,,;\n"1.-e\\\0é~', "ct", "12", "true"]), max_size=25))
def test_any_rows_give_jobs_or_one_line_each(tmp_path_factory, pieces):
    (path := tmp_path_factory.mktemp("any") / "t.csv").write_text(
        "ct,xray,sdd,frame\n" + "".join(pieces), "utf-8"
    )
    try:
        cohort = read_cohort_table(path, DEFAULTS)
        errors = [error for _, error in cohort.refused]
        assert all(10 <= job.geometry["sdd"] <= 1e6 for job in cohort.jobs)
    except InputError as error:
        errors = [error]
    assert all(len(str(error).splitlines()) == 1 and str(error).startswith(str(path)) for error in errors)

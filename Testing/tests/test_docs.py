"""Every link of the manual leads somewhere, and every example works, in the order of its page."""

import json
import os
import re
import sys
from pathlib import Path
from textwrap import indent

import pytest

from manual.pages import PAGES, ROOT, anchors, blocks, links
from manual.shell import TINY_TRAINING, run_commands
from manual.stand_ins import provide
from slicer_host.launch import SLICER_VARIABLE, run_script
from xraypose import read_camera
from xraypose.cli.cohort_table import read_cohort_table
from xraypose.cli.points_table import read_points
from xraypose.estimate.job import Job

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore:builtin type")]

# For Python examples: smaller budgets, and a Python that is here.
REPLACED = {
    "count=4": "count=1",
    '"--seed", "1"': f"*{TINY_TRAINING}",
    '"~/training/bin/python"': repr(sys.executable),
}
# What an example promises, by some words of it.
PROMISES = {
    "result = ": "assert result.verdict == 'reliable'",
    "model = logic.wait()": "assert model, logic.run.problem",
    "# [200. 50.]": "assert abs(camera.project((-10, 20, 46)) - (200, 50)).max() < 1e-6",
    "loss.backward()": "assert turn.abs().max() < 0.3 and shift.abs().max() < 0.5",
}
OPTIONAL_PACKAGES = {"torch", "diffdrr", "nanodrr", "itk"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    broken = [
        (str(path), anchor)
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert not broken


def test_the_readme_leads_to_every_page():
    assert set(ROOT.glob("docs/*.md")) <= {path for path, _ in links(ROOT / "README.md")}


def test_the_promises_and_budgets_are_all_in_use():
    code = "".join(block.code for page in PAGES for block in blocks(page))
    assert [words for words in REPLACED | PROMISES if words not in code] == []


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    runners = {
        "sh": run_commands,
        "python": lambda code: run_python(code, names),
        "csv": read_table,
        "json": read_json,
        "text": lambda code: None,
    }
    for block in blocks(page):
        print(f"--- {block.heading}")
        runners[block.language](block.code)
        results = [json.loads(path.read_text()) for path in Path().glob("*/*.json")]
        assert {result["verdict"] for result in results if "score" in result} <= {"reliable"}


def run_python(code, names):
    for package in OPTIONAL_PACKAGES.intersection(re.findall(r"\w+", code)):
        pytest.importorskip(package)
    provide(code)
    code += "".join(f"{check}\n" for words, check in PROMISES.items() if words in code)
    for old, new in REPLACED.items():
        code = code.replace(old, new)
    if "from Viewpoint" in code:
        run_in_slicer(code)
    else:
        exec(code, names)


def run_in_slicer(code):
    body = indent(f"{code}status = 0", "    ")
    script = Path("example.py").absolute()
    script.write_text(f"import slicer\nstatus = 1\ntry:\n{body}\nfinally:\n    slicer.util.exit(status)\n")
    done = run_script("Slicer" if SLICER_VARIABLE in os.environ else "host", script)
    assert done.returncode == 0, done.stderr


def read_table(text):
    provide(text)
    (path := Path("example.csv")).write_text(text)
    if text.startswith("ct,"):
        cohort = read_cohort_table(path, Job(Path(), Path()))
        assert (bool(cohort.jobs), cohort.refused, list(cohort.ignored)) == (True, [], [])
    else:
        assert len(read_points(path)) == text.count("\n") - 1


def read_json(text):
    (path := Path("example.json")).write_text(text)
    assert list(read_camera(path).image_size) == json.loads(text)["image_size"]

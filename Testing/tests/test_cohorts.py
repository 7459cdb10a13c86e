"""Many images in one call. Where only the bookkeeping is tested, the search is replaced by a fixed answer."""

import csv
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import psutil
import pytest
import SimpleITK as sitk
from PIL import Image

import xraypose
from dicom_writer import write_dicom, write_series
from xraypose import Camera, Result
from xraypose.cli import main, workers
from xraypose.estimate.cohort import solver
from xraypose.estimate.cohort.workers import Queue
from xraypose.estimate.job import Job
from xraypose.geometry.metrics import projected_error
from xraypose.sample import SAMPLE_CT_PATH

VOXELS = np.random.default_rng(0).integers(-1000, 1000, (8, 8, 8)).astype(np.int16)
VERDICTS = ("failed", "ambiguous", "reliable")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def solved(monkeypatch):
    """The number that `xray` put in each image that is estimated. It sets the confidence and the verdict."""

    def estimate(self, radiograph, *_, **__):
        numbers.append(number := int(radiograph.pixels[0, 0]))
        if number == 99:
            raise ZeroDivisionError
        camera = Camera.from_view("AP", isocentre=self.ct.centre, image_size=radiograph.image_size)
        return Result(camera, VERDICTS[number // 34], "Why.", number / 100, 0.5, False, (), {})

    numbers = []
    monkeypatch.setattr(xraypose.Estimator, "estimate", estimate)
    monkeypatch.setattr(solver, "overlay_of", lambda *_: Image.new("RGB", (50, 20)))
    return numbers


def made(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return Path(path)


def xray(path, number):
    Image.fromarray(np.eye(16, dtype=np.uint8) * number).save(made(path), "PNG")


def ct(path):
    sitk.WriteImage(sitk.GetImageFromArray(VOXELS), made(path))


def estimate(*words):
    return main(["estimate", *words, "--out", "out", "--workers", "1"])


def summary(*columns, folder="out"):
    rows = csv.DictReader(Path(folder, "summary.csv").read_text("utf-8-sig").splitlines())
    return [tuple(row[column] for column in columns) for row in rows]


def test_a_folder_gives_its_x_rays_and_nothing_else(solved):
    write_series(Path("study/ct"), VOXELS, [(0, 0, z) for z in range(8)])
    pixels = np.eye(16, dtype=np.uint16)
    write_dicom(
        Path("study/ct/scout"), 1 * pixels, Modality="CT", ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]
    )
    write_dicom(Path("study/mr/1"), 9 * pixels, Modality="MR")
    xray("study/left/IM1", 2)
    xray("study/right/IM1", 3)
    xray("study/.thumbnail.png", 9)
    Path("study/notes.txt").write_text("no image")
    Path("study/cut.png").write_bytes(b"\x89PNG")
    for _ in range(2):  # the second run finds the first one's overlays in the folder
        assert main(["estimate", "study", "--out", "study/out", "--workers", "1"]) == 1
    assert sorted(solved) == [1, 2, 3]
    assert summary("image", "result", "verdict", folder="study/out") == [
        ("IM1", "left_IM1.json", "failed"),
        ("IM1", "right_IM1.json", "failed"),
        ("scout", "scout.json", "failed"),
        ("cut.png", "", "refused"),
    ]


def test_in_a_folder_of_subjects_each_x_ray_goes_with_its_own_ct(solved):
    for subject in ("p1", "p2"):
        ct(f"all/{subject}/scan/ct.nii.gz")
    for number in (1, 2, 3):
        xray(f"all/p{number}/films/ap.png", number)
    assert estimate("all") == 1
    assert summary("result", "ct", "confidence")[:2] == [
        ("p1_films_ap.json", "p1_scan_ct", "0.01"),
        ("p2_films_ap.json", "p2_scan_ct", "0.02"),
    ]
    assert "2 CTs are equally near" in summary("reason")[2][0]


def test_a_table_is_grouped_by_ct_and_outlives_every_kind_of_bad_row(solved, monkeypatch, capsys):
    reads = []
    monkeypatch.setattr(
        "xraypose.estimate.cohort.subject.read_ct",
        lambda p, *a, **k: reads.append(p.name) or xraypose.read_ct(p),
    )
    ct("t/a.nrrd")
    ct("t/b.nrrd")
    for number in (1, 2, 3, 99):
        xray(f"t/{number}.png", number)
    rows = ["a,1", "b,2", "gone,1", "a,99", "gone,2", "b,absent", "a,2", "b,3", "a,1"]
    Path("t/pairs.csv").write_text(
        "ct,xray\n" + "".join(f"{row.replace(',', '.nrrd,')}.png\n" for row in rows)
    )
    assert estimate("t/pairs.csv") == 1
    assert (reads, solved) == (["a.nrrd", "b.nrrd", "gone.nrrd"], [1, 99, 2, 2, 3])
    assert [name for (name,) in summary("result") if name] == ["3.json", "a_1.json", "a_2.json", "b_2.json"]
    assert summary("image", "reason")[4:] == [
        ("absent.png", "no such file or directory"),
        ("99.png", "the estimate failed unexpectedly: ZeroDivisionError()"),
        ("1.png", "gone.nrrd: no such file or directory"),
        ("2.png", "gone.nrrd: no such file or directory"),
    ]
    assert len(capsys.readouterr().err.splitlines()) == 4


def test_a_second_run_does_only_what_is_new_changed_or_incomplete(solved):
    ct("ct.nrrd")
    for number in (1, 2, 3, 4):
        xray(f"in/{number}.png", number)

    def redone(*options):
        solved.clear()
        assert estimate("ct.nrrd", "in", *options) == 0
        return sorted(solved)

    assert (redone(), redone()) == ([1, 2, 3, 4], [])
    Path("out/1.png").unlink()
    Path("out/2.json").write_text("{")
    Path("out/.partial-01234567.json").write_bytes(Path("out/4.json").read_bytes())
    xray("in/3.png", 33)
    os.utime("in/3.png", (0, 0))
    xray("in/5.png", 5)
    assert redone() == [1, 2, 5, 33]
    assert (len(summary("result")), len(list(Path("out").iterdir()))) == (5, 17)
    assert len(redone("--redo")) == len(redone("--sdd", "900")) == 5
    os.utime("ct.nrrd", (0, 0))
    assert len(redone("--sdd", "900")) == 5
    assert len(summary("result")) == 5


def test_a_later_run_replaces_nothing_of_anothers(solved):
    ct("ct.nrrd")
    for name in ("out/x.json", "out/overlays.html"):
        made(name).write_text('{"mine": 1}')
    for number, path in [(1, "left/x.png"), (2, "right/x.png"), (3, "left/x.png")]:
        xray(path, number)
        estimate("ct.nrrd", path, "--redo")
    assert summary("result", "confidence") == [("x-1.json", "0.03"), ("x-2.json", "0.02")]
    assert Path("out/x.json").read_text() == Path("out/overlays.html").read_text() == '{"mine": 1}'


def test_workers_keep_to_their_ct_and_then_help():
    queue = Queue(Job(Path(name), Path()) for name in "abaaacab")
    assert "".join(queue.take(worker).ct.name for worker in (0, 1, 1, 0, 1, 1, 0, 1)) == "abbacaaa"
    assert not queue


def test_a_run_stays_with_one_worker_unless_that_leaves():
    queue = Queue([*(Job(Path(), Path(), frame, run="a") for frame in range(4)), Job(Path(), Path(), 9)])
    taken = [queue.take(worker) for worker in (0, 1, 1, 0)]
    assert [job and job.frame for job in taken] == [0, 9, None, 1]
    queue.keep_to([1])
    assert [queue.take(1).frame, queue.take(1).frame, bool(queue)] == [2, 3, False]


@pytest.mark.parametrize(
    ("jobs", "gigabytes", "expected"), [(100, 64, 8), (6, 64, 3), (3, 64, 1), (100, 2.5, 2)]
)
def test_every_core_is_used_as_far_as_jobs_and_memory_allow(monkeypatch, jobs, gigabytes, expected):
    monkeypatch.setattr(workers, "_ALL_CORES", 8)
    memory = psutil.virtual_memory()._replace(available=gigabytes * 1e9)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    with closing(workers.start_workers([Job(SAMPLE_CT_PATH, Path())] * jobs)) as started:
        assert len(started.names()) == expected


@pytest.mark.full
@pytest.mark.skipif(not shutil.which("chromium") or os.name == "nt", reason="needs Chromium, and POSIX names")
def test_the_page_in_a_browser(solved):
    playwright = pytest.importorskip("playwright.sync_api")
    names = ["<b>bold", "a \"b\" & 'c'", "50% #1?", "=1+1", "javascript:é 胸", "<img src=x>"]
    ct("ct.nrrd")
    for name, number in zip(names, (90, 40, 80, 10, 50, 0), strict=True):
        xray(f"in/{name}.png", number)
    estimate("ct.nrrd", "in")
    assert ("'=1+1.png",) in summary("image")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        complaints, requests = [], []
        page.on("console", lambda message: complaints.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        page.set_viewport_size({"width": 400, "height": 3000})
        page.goto(Path("out/overlays.html").absolute().as_uri())
        assert page.locator("h2").all_inner_texts() == ["Refused", "Failed", "Ambiguous", "Reliable"]
        assert page.locator("h3").all_inner_texts() == [f"{names[index]}.png" for index in (5, 3, 1, 4, 2, 0)]
        page.wait_for_function("() => [...document.images].every(image => image.complete)")
        assert page.evaluate("() => [...document.images].map(image => image.naturalWidth)") == [50] * 5
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 400
        page.locator("#reliable img").first.click()
        assert unquote(page.url).endswith("/out/50% #1?.png")
    assert complaints == []
    assert all(url.startswith("file:") for url in requests)


@pytest.fixture
def cohort(sample_ct):
    """Four X-rays in a table with their geometry, and a check that all were found."""
    renderer, cameras = xraypose.Renderer(sample_ct), {}
    table = "CT;X-ray;SDD;Pixel spacing\n"
    for index, sdd in enumerate((1000, 1100, 1200, 1300)):
        geometry = {"sod": 0.75 * sdd, "sdd": sdd, "image_size": (160, 140), "pixel_spacing": (2.5, 2.5)}
        cameras[index] = Camera.from_c_arm(50 * index, 10, isocentre=sample_ct.centre, **geometry)
        Image.fromarray(renderer.render(cameras[index])).save(made(f"{index}/film.tif"))
        table += f"{SAMPLE_CT_PATH};{index}/film.tif;{sdd};2,5\n"
    Path("pairs.csv").write_text(table)

    def check():
        assert sum(bool(name) for (name,) in summary("result")) == 4
        for index, truth in cameras.items():
            found = xraypose.read_camera(f"out/{index}_film.json")
            assert projected_error(found, truth, sample_ct.points_above(200)) < 1

    return check


def start_and_await_a_result():
    command = [sys.executable, "-m", "xraypose", "estimate", "pairs.csv", "--out", "out", "--workers", "2"]
    process = psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert "film.json" in process.stdout.readline()
    return process, [child for child in process.children() if "spawn_main" in " ".join(child.cmdline())]


@pytest.mark.full
def test_a_killed_run_leaves_no_workers_and_resumes(cohort, capsys):
    process, children = start_and_await_a_result()
    process.kill()
    process.communicate(timeout=30)  # it returns once the workers too have let go of the pipes
    assert len(children) == 2
    finished = {path: path.stat().st_mtime_ns for path in Path("out").glob("[!.]*.json")}
    assert 1 <= len(finished) < 4
    assert estimate("pairs.csv") == 0
    assert f"{len(finished)} kept from an earlier run" in capsys.readouterr().out
    assert finished == {path: path.stat().st_mtime_ns for path in finished}
    cohort()


@pytest.mark.full
@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_a_worker_that_dies_costs_one_image(cohort):
    process, children = start_and_await_a_result()
    for child in children:
        child.send_signal(signal.SIGKILL)
    errors = process.communicate(timeout=200)[1].splitlines()
    assert process.returncode == 1
    assert 1 <= len(errors) <= 2
    assert all("its worker ran out of memory or was stopped" in line for line in errors)
    assert len(summary("result")) == 4


@pytest.mark.full
def test_on_a_dask_cluster(cohort, monkeypatch, tmp_path_factory, capsys):
    distributed = pytest.importorskip("distributed")
    folder = Path.cwd()
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": None}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        os.chdir(folder)
        with Path("pairs.csv").open("a") as table:
            table.write("absent.nii;other.tif;;\n")
        shutil.copy("0/film.tif", "other.tif")
        assert main(["estimate", "pairs.csv", "--out", "out", "--scheduler", cluster.scheduler_address]) == 1
        with distributed.Client(cluster) as client:
            counts = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert "absent.nii: no such file" in capsys.readouterr().err
    assert (sum(counts.values()), len(counts)) == (5, 2)
    assert min(counts.values()) > 0
    cohort()


@pytest.mark.full
def test_a_scheduler_that_does_not_answer(cohort, capsys):
    pytest.importorskip("distributed")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert main(["estimate", "pairs.csv", "--out", "out", "--scheduler", address]) == 1
    assert capsys.readouterr().err == f"xraypose: {address}: no Dask scheduler answers there\n"

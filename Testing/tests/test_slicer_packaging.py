"""The extension's files, as Slicer's build, Extensions Manager and catalogue need them."""

import json
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path, PurePosixPath

import pytest
from PIL import Image

import package_extension
from package_extension import NAME, ROOT
from slicer_host import MODULE_FOLDER, MODULE_FOLDERS
from slicer_host.launch import SELF_TESTS, run_script


def install(archive_path, folder, macos_revision=None):
    """Unpack as qSlicerExtensionsManagerModel's installExtension and extractExtensionArchive do."""
    with zipfile.ZipFile(archive_path) as archive:
        files = [PurePosixPath(name) for name in archive.namelist()]
        archive.extractall(folder / "unpacked")
    name = next(file.stem for file in files if file.suffix == ".s4ext")
    source = folder / "unpacked" / files[0].parts[0]
    if macos_revision:
        source /= f"Slicer.app/Contents/Extensions-{macos_revision}/{name}"
    return Path(shutil.move(source, folder / name))


@pytest.mark.parametrize("module", package_extension.module_folders(), ids=lambda path: path.name)
def test_every_shipped_file_is_listed_in_cmake(module):
    problems = package_extension.list_problems(module)
    assert not problems, "\n".join([*problems, "Run: ./run package --update-lists"])


def test_stale_lists_are_reported_and_mended(tmp_path):
    lists = "set(MODULE_PYTHON_SCRIPTS\n  Gone.py\n  )\nset(MODULE_PYTHON_RESOURCES\n  )\n"
    (tmp_path / "CMakeLists.txt").write_text(lists)
    (tmp_path / "New.py").touch()
    problems = [line.split(": ")[1] for line in package_extension.list_problems(tmp_path)]
    assert problems == ["add New.py", "remove Gone.py"]
    package_extension.update_lists(tmp_path)
    assert (tmp_path / "CMakeLists.txt").read_text() == lists.replace("Gone", "New")


@pytest.mark.parametrize("folder", MODULE_FOLDERS, ids=lambda path: path.name)
def test_slicer_finds_only_the_module_at_start_and_can_read_the_scripts(folder):
    assert [path.stem for path in folder.glob("*.py")] == [folder.name]
    for path in (*folder.glob("*.py"), *folder.glob("Resources/Scripts/*.py")):
        assert path.read_bytes().isascii()
        assert not path.read_bytes().startswith(b"#!")


def test_the_catalogue_entry_agrees_with_cmake_and_its_pictures_exist():
    cmake = (ROOT / "CMakeLists.txt").read_text()
    entry = json.loads((ROOT / "Resources" / f"{NAME}.json").read_text())
    assert f"project({NAME})" in cmake
    assert {"$schema", "category", "scm_url"} <= entry.keys()
    assert f'EXTENSION_HOMEPAGE "{entry["scm_url"].removesuffix(".git")}"' in cmake
    icon, *screenshots = (ROOT / path for path in re.findall(r"/main/(\S+\.png)", cmake))
    assert Image.open(icon).size == (128, 128)
    assert screenshots
    assert all(path.is_file() for path in screenshots)


@pytest.mark.parametrize(("version", "macos_revision"), [("5.12", None), ("5.10", 34045)])
def test_the_archive_unpacks_to_where_slicer_looks(tmp_path, version, macos_revision):
    installed = install(package_extension.build(tmp_path, version, macos_revision), tmp_path, macos_revision)
    lines = (installed / f"share/Slicer-{version}/{NAME}.s4ext").read_text().splitlines()
    assert installed.name == NAME
    assert {"depends NA", "category Registration", "contributors XRayViewpoint developers"} <= set(lines)
    scripts = installed / f"lib/Slicer-{version}/qt-scripted-modules"
    for name in (
        "ViewpointEstimation.py",
        "xraypose/data/NOTICE.md",
        "Resources/Icons/ViewpointEstimation.png",
    ):
        assert (scripts / name).read_bytes() == (MODULE_FOLDER / name).read_bytes()
    for name in (
        "ViewpointTraining.py",
        "xraypose_training/__main__.py",
        "Resources/Icons/ViewpointTraining.png",
    ):
        assert (scripts / name).read_bytes() == (MODULE_FOLDERS[1] / name).read_bytes()
    assert not [path for path in installed.rglob("*") if path.name in ("slicer_host", "__pycache__")]


@pytest.mark.full
def test_the_self_tests_pass_from_the_unpacked_archive(tmp_path):
    subprocess.run([sys.executable, package_extension.__file__, "--out", tmp_path], check=True)
    scripts = install(next(tmp_path.glob("*5.12*.zip")), tmp_path) / "lib/Slicer-5.12/qt-scripted-modules"
    done = run_script("host", SELF_TESTS, module_folders=[scripts])
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"{scripts / 'ViewpointEstimation.py'} with {scripts / 'xraypose'}" in done.stdout
    assert "Ran 5 tests" in done.stdout


@pytest.mark.full
@pytest.mark.skipif(not shutil.which("cmake"), reason="needs cmake")
def test_cmake_reads_the_lists_that_the_archive_is_built_from(tmp_path):
    """Slicer's macros are stood in for, so this checks our files and not a build."""
    (tmp_path / "empty.cmake").touch()
    (tmp_path / "SlicerConfig.cmake").write_text(
        """foreach(name USE_FILE EXTENSION_GENERATE_CONFIG EXTENSION_CPACK)
          set(Slicer_${name} ${CMAKE_CURRENT_LIST_DIR}/empty.cmake)
        endforeach()
        function(slicerMacroBuildScriptedModule)
          cmake_parse_arguments(MY WITH_GENERIC_TESTS NAME "SCRIPTS;RESOURCES" ${ARGN})
          file(WRITE ${CMAKE_BINARY_DIR}/${MY_NAME}.txt "${MY_SCRIPTS};${MY_RESOURCES}")
        endfunction()"""
    )
    subprocess.run(["cmake", "-S", ROOT, "-B", tmp_path / "build", f"-DSlicer_DIR={tmp_path}"], check=True)
    for folder in MODULE_FOLDERS:
        listed = (tmp_path / "build" / f"{folder.name}.txt").read_text().split(";")
        assert listed == [
            name for names in package_extension.present_files(folder).values() for name in names
        ]

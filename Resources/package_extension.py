"""Build the archives that Slicer's Extensions Manager takes with "Install from file".

They hold what the CMake files list, laid out as a Slicer build tree would package it.
"""

import json
import re
import sys
import tomllib
import zipfile
from argparse import ArgumentParser
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NAME = "XRayViewpoint"
SLICER_VERSIONS = ("5.12", "5.10")

# Every archive of the same files is then the same bytes.
_FILE_DATE = (1980, 1, 1, 0, 0, 0)


def module_folders() -> list[Path]:
    text = (ROOT / "CMakeLists.txt").read_text("utf-8")
    return [ROOT / name for name in re.findall(r"^add_subdirectory\((\w+)\)", text, re.MULTILINE)]


def _list_pattern(name: str) -> str:
    return rf"(?<=set\({name}\n)[^)]*(?=\))"


def present_files(module: Path) -> dict[str, list[str]]:
    """What each of a module's two CMake lists should hold."""
    files = sorted(
        path.relative_to(module).as_posix()
        for path in module.rglob("*")
        if path.is_file()
        and path.name != "CMakeLists.txt"
        and not any(part.startswith(".") or part == "__pycache__" for part in path.relative_to(module).parts)
    )
    scripts = [name for name in files if name.endswith(".py") and not name.startswith("Resources/")]
    return {
        "MODULE_PYTHON_SCRIPTS": scripts,
        "MODULE_PYTHON_RESOURCES": [name for name in files if name not in scripts],
    }


def list_problems(module: Path) -> list[str]:
    """The lines to add to the module's CMakeLists.txt, and those to remove."""
    text, problems = (module / "CMakeLists.txt").read_text("utf-8"), []
    for name, present in present_files(module).items():
        listed = "".join(re.findall(_list_pattern(name), text)).split()
        problems += [f"{module.name}, {name}: add {file}" for file in present if file not in listed]
        problems += [f"{module.name}, {name}: remove {file}" for file in listed if file not in present]
    return problems


def update_lists(module: Path) -> None:
    path = module / "CMakeLists.txt"
    text = path.read_text("utf-8")
    for name, present in present_files(module).items():
        text = re.sub(_list_pattern(name), "".join(f"  {file}\n" for file in present) + "  ", text)
    path.write_text(text, "utf-8", newline="\n")


def description(version: str) -> str:
    """The .s4ext file, by whose name the Extensions Manager knows the extension."""
    cmake = dict(re.findall(r'set\(EXTENSION_(\w+) "(.*)"\)', (ROOT / "CMakeLists.txt").read_text("utf-8")))
    entry = json.loads((ROOT / "Resources" / f"{NAME}.json").read_text("utf-8"))
    values = {
        "scm": "git",
        "scmurl": entry["scm_url"],
        "scmrevision": version,
        **{key: entry[key] for key in ("build_subdirectory", "category", "tier")},
        **{key.lower(): value for key, value in cmake.items()},
        "enabled": 1,
    }
    return "".join(f"{key} {value}\n" for key, value in values.items())


def build(folder: Path, slicer_version: str, macos_revision: int | None = None) -> Path:
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    system = f"macOS-{macos_revision}" if macos_revision else "Windows-Linux"
    stem = f"{NAME}-{version}-Slicer-{slicer_version}-{system}"
    # Slicer drops the one top folder. On macOS it then looks inside a bundle named for its own revision.
    top = f"{stem}/Slicer.app/Contents/Extensions-{macos_revision}/{NAME}" if macos_revision else stem
    share, scripts = f"share/Slicer-{slicer_version}", f"lib/Slicer-{slicer_version}/qt-scripted-modules"
    contents = {
        f"{share}/{NAME}.s4ext": description(version).encode(),
        f"{share}/LICENSE": (ROOT / "LICENSE").read_bytes(),
    }
    for module in module_folders():
        for names in present_files(module).values():
            contents |= {f"{scripts}/{name}": (module / name).read_bytes() for name in names}

    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / f"{stem}.partial"
    with zipfile.ZipFile(partial, "w") as archive:
        for name, content in contents.items():
            entry = zipfile.ZipInfo(f"{top}/{name}", _FILE_DATE)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return partial.replace(folder / f"{stem}.zip")


def main() -> int:
    parser = ArgumentParser(prog="./run package", description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "dist", metavar="DIR", help="default: dist")
    parser.add_argument(
        "--slicer", metavar="X.Y", help=f"the version of Slicer (default: {' and '.join(SLICER_VERSIONS)})"
    )
    parser.add_argument(
        "--macos-revision",
        type=int,
        metavar="N",
        help="build for macOS. N is what slicer.app.revision gives in that Slicer's Python console",
    )
    parser.add_argument(
        "--update-lists", action="store_true", help="only rewrite the lists in CMakeLists.txt"
    )
    arguments = parser.parse_args()
    if arguments.slicer and not re.fullmatch(r"\d+\.\d+", arguments.slicer):
        parser.error(f"--slicer must be two numbers, such as 5.12, not {arguments.slicer!r}")
    if arguments.update_lists:
        for module in module_folders():
            update_lists(module)
        return 0
    if problems := [line for module in module_folders() for line in list_problems(module)]:
        print(*problems, "The CMake lists are out of date. Run: ./run package --update-lists", sep="\n")
        return 1
    # A revision belongs to one version.
    defaults = SLICER_VERSIONS[:1] if arguments.macos_revision else SLICER_VERSIONS
    for slicer_version in [arguments.slicer] if arguments.slicer else defaults:
        print(build(arguments.out, slicer_version, arguments.macos_revision))
    return 0


if __name__ == "__main__":
    sys.exit(main())

"""The names that the module takes from Slicer, against a listing drawn from Slicer's own source."""

import json
import re

import pytest

from slicer_host import MODULE_FOLDER, MODULE_FOLDERS, api

LISTING = MODULE_FOLDER.parents[1] / "shared" / "reference" / "slicer-api.json"
SOURCES = [
    path
    for folder in MODULE_FOLDERS
    for path in folder.rglob("*.py")
    if not path.relative_to(folder).parts[0].startswith("xraypose")
]


@pytest.fixture(scope="module")
def listing():
    if not LISTING.exists():
        pytest.skip("needs ../shared/reference/slicer-api.json")
    return json.loads(LISTING.read_text("utf-8"))


def offered(listing, class_name):
    """What Python can reach on a class in Slicer 5.10 and later, by the kinds of `api.Members`."""
    members = {kind: set() for kind in ("properties", "read_only", "methods", "signals", "enums")}
    classes = listing["classes"] | listing["qtClasses"]
    while class_name:
        entry = classes[class_name]
        too_new = {name for name, version in entry.get("since", {}).items() if version == "5.12"}
        for name in entry["properties"].keys() - too_new:
            members["properties" if entry["properties"][name]["writable"] else "read_only"].add(name)
        calls = [*entry["slots"], *entry["invokables"], *entry.get("methods", [])]
        members["methods"] |= {call.partition("(")[0] for call in calls} - too_new
        for signal in (each for each in entry["signals"] if each.partition("(")[0] not in too_new):
            members["signals"] |= {signal.replace("=", ""), re.sub(r",?[^(,]*=", "", signal)}
        members["enums"] |= {value for values in entry["enums"].values() for value in values}
        class_name = entry["base"] != class_name and entry["base"]  # QSettings is listed as its own base
    members["methods"] -= members["properties"] | members["read_only"]  # a property hides its getter
    return members


@pytest.mark.parametrize("class_name", sorted(api.CLASSES.keys() - api.NOT_IN_THE_LISTING))
def test_the_host_offers_nothing_that_slicer_lacks(listing, class_name):
    for kind, names in offered(listing, class_name).items():
        assert set(api.names(class_name, kind)) <= names, kind


def test_the_helpers_that_the_module_calls_are_in_slicer_5_10(listing):
    """slicer-core's `slicer.util` is newer than Slicer's own, so running on it does not show this."""
    text = "".join(path.read_text("utf-8") for path in SOURCES)
    used = set(re.findall(r"(slicer\.(?:util|cli))\.(\w+)", text))
    assert used
    for module, name in used:
        assert listing["python"][module][name]["since"] != "5.12", name


def test_the_logic_needs_no_qt():
    for path in (path for path in SOURCES if path.parent.name == "logic"):
        assert not re.search(
            r"import (qt|ctk)\b|slicer\.(app|modules)\b|Lib\.panel", path.read_text("utf-8")
        ), path

"""The manual's pages, and the code, links and headings on them."""

import re
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("Viewpoint*/**/*.md")])

_FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
_HEADING = re.compile(r"^#+ (.+)$", re.MULTILINE)


class Block(NamedTuple):
    heading: str
    language: str
    code: str


def blocks(page):
    """One that names no language counts as shell commands, so that it cannot be overlooked."""
    text = page.read_text("utf-8")
    assert "```" not in _prose(text), f"{page.name} has a fence that is not understood"
    return [
        Block(_HEADING.findall(_prose(text[: found.start()]))[-1], found[1] or "sh", dedent(found[2]))
        for found in _FENCE.finditer(text)
    ]


def links(page):
    """The relative ones, as (file, anchor)."""
    targets = re.findall(r"\]\(([^)\s]+)\)", _prose(page.read_text("utf-8")))
    parts = [target.partition("#") for target in targets if not re.match(r"\w+:", target)]
    return [(page.parent / path if path else page, anchor) for path, _, anchor in parts]


def anchors(page):
    """As GitHub makes them."""
    headings = _HEADING.findall(_prose(page.read_text("utf-8")))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def _prose(text):
    return _FENCE.sub("", text)

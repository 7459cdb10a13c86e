"""One page of a folder's overlays, the doubtful ones first. It runs no script and fetches nothing."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

from xraypose.errors import InputError
from xraypose.io.files import first_bytes, printable, replacing

REFUSED = "refused"
"""Stands for the verdict of an image that got no result."""

_ORDER = (REFUSED, "failed", "ambiguous", "reliable")
_START = '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta name="generator" content="xraypose">\n'
_HEAD = """<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src * file:; style-src 'unsafe-inline'">
<title>X-ray poses</title>
<style>
body { max-width: 1600px; margin: 0 auto; padding: 1rem; font: 16px/1.4 system-ui, sans-serif;
  background: #18181c; color: #e6e6e6; overflow-wrap: anywhere; }
a { color: #9cf; }
nav a { margin-right: 1.5rem; color: var(--verdict); }
h2 { margin-top: 2rem; color: var(--verdict); }
h3, p { margin: 0.25rem 0; }
h3 { font-size: 1.1rem; white-space: pre-wrap; }
article { margin: 1rem 0; padding: 0.5rem 0.75rem; border-left: 4px solid var(--verdict);
  background: #222228; }
img { display: block; width: 100%; height: auto; max-height: 80vh; aspect-ratio: auto 5 / 2;
  object-fit: contain; object-position: left; }
.refused { --verdict: #c9a7ff; }
.failed { --verdict: #ff6e64; }
.ambiguous { --verdict: #fac846; }
.reliable { --verdict: #5ad282; }
</style>
</head>
<body>
<h1>X-ray poses</h1>
<p>The doubtful ones come first. In a right pose, the orange edges lie on the bones.
The numbers are in <a href="summary.csv">summary.csv</a>.</p>
"""


def is_overlay_page(path: Path) -> bool:
    try:
        return first_bytes(path, len(_START)) == _START.encode()
    except (InputError, OSError):
        return False


def write_overlay_page(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """`rows` are those of summary.csv, each result's with the name of its `overlay`."""
    counts = Counter(row["verdict"] for row in rows)
    verdicts = [verdict for verdict in _ORDER if counts[verdict]]
    links = (f'<a class="{each}" href="#{each}">{counts[each]} {each}</a>' for each in verdicts)
    parts = [_START, _HEAD, f"<nav>{' '.join(links)}</nav>\n"]
    for verdict in verdicts:
        chosen = [row for row in rows if row["verdict"] == verdict]
        parts.append(f'<section id="{verdict}" class="{verdict}">\n<h2>{verdict.capitalize()}</h2>\n')
        parts += map(_article, sorted(chosen, key=lambda row: row.get("confidence", 0)))
        parts.append("</section>\n")
    with replacing(path) as scratch:
        scratch.write_bytes("".join([*parts, "</body>\n</html>\n"]).encode())


def _text(value: object) -> str:
    return escape(printable(str(value)))


def _address(name: str) -> str:
    return quote(os.fsencode(name), safe="")


def _article(row: Mapping[str, Any]) -> str:
    title = _text(row["image"]) + ("" if row["frame"] is None else f", frame {_text(row['frame'])}")
    title += f", {_text(row['bone'])}" if row.get("bone") else ""
    ct = f"CT {_text(row['ct'])}. " if row["ct"] else ""
    if row["verdict"] == REFUSED:
        return f"<article><h3>{title}</h3><p>{ct}No result: {_text(row['reason'])}</p></article>\n"
    picture = _address(row["overlay"])
    return (
        f"<article><h3>{title}</h3><p>{ct}Confidence {row['confidence']:.2f}. "
        f'<a href="{_address(row["result"])}">{_text(row["result"])}</a></p>'
        f'<a href="{picture}"><img loading="lazy" src="{picture}" alt="{_text(row["reason"])}"></a>'
        "</article>\n"
    )

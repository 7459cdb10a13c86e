"""The benchmark's plot: every task that a peer also does."""

from itertools import cycle
from textwrap import fill

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from benchmarks.timing.rows import COLUMNS, duration, grouped

_OUR_COLOURS = {"numba": "#0b5cad", "scipy": "#6db3f2", "torch": "#5b2c9c"}
_PEER_STYLES = [("#d55e00", "s"), ("#e69f00", "^"), ("#009e73", "D"), ("#cc79a7", "v"), ("#555555", "P")]


def write_plot(path, rows):
    groups = {key: group for key, group in grouped(rows).items() if not all(row.is_ours for row in group)}
    if not groups:
        path.unlink(missing_ok=True)
        return
    figure = Figure((10, 1.5 + 0.36 * len(groups)), layout="constrained")
    axes, peer_styles = figure.subplots(), cycle(_PEER_STYLES)
    places = [(row, y) for y, group in enumerate(groups.values()) for row in group if row.counts]
    for program in dict.fromkeys(row.program for row, _ in places):
        colour, marker = (_OUR_COLOURS[program], "o") if program in _OUR_COLOURS else next(peer_styles)
        x, y = zip(*((row.seconds, y) for row, y in places if row.program == program), strict=True)
        label = COLUMNS.get(program, "Ours, on torch" if program == "torch" else program)
        axes.scatter(
            x, y, 55, colour, marker=marker, label=label, zorder=2, edgecolors="white", linewidths=0.5
        )
    axes.set_yticks(range(len(groups)), [fill(f"{task}; {ct}", 45) for task, ct in groups])
    axes.set(xscale="log", xlabel="Time; further left is faster", ylim=(len(groups) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: duration(seconds).replace(".0 ", " ")))
    axes.grid(color="#e3e3e3")
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(path, dpi=110)

"""Chapter 3: how near each kind of Fourier rendering comes to additive projection, and how quickly."""

from collections.abc import Callable
from functools import partial
from time import process_time
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from xraypose.geometry.camera import Camera
from xraypose.geometry.volume import Volume
from xraypose.render.additive import AdditiveRenderer
from xraypose.render.fourier import INTERPOLATIONS, FourierRenderer
from xraypose_training.experiments.drrs import Drrs
from xraypose_training.experiments.lab import Lab, Row

_PADDINGS = (1, 1.5, 2, 3)
_SIZE_PER_INPUT = 2
_MOST_VIEWS = 40
_ADDITIVE = ("additive projection", "the reference")


def _view_count(steps: int) -> int:
    return int(np.clip(steps // 5, 2, _MOST_VIEWS))


def run(lab: Lab) -> None:
    """Nothing is learnt, so the training and the test CTs count alike. A view stands for five steps."""
    side = _SIZE_PER_INPUT * lab.request.input_size
    training, test = Drrs(lab).anatomies(side)
    makers: dict[tuple[str, str], Callable[[Volume], AdditiveRenderer | FourierRenderer]] = {
        _ADDITIVE: AdditiveRenderer
    }
    for name in INTERPOLATIONS:
        for padding in _PADDINGS:
            maker = partial(FourierRenderer, interpolation=name, padding=padding, voxel_size=0)
            makers[name, f"padding {padding:g}"] = maker
    measured: dict[tuple[str, str], list[tuple[float, float, float]]] = {key: [] for key in makers}
    rng = lab.rng()
    for anatomy in (*training, *test):
        body = anatomy.variant(rng, 0, table=True, whole=False)
        cameras, images = _cameras(body, side, _view_count(lab.steps), rng), {}
        for key, make in makers.items():
            lab.status(", ".join(key))
            start = process_time()
            renderer = make(body)
            renderer.render(cameras[0])  # what is made on first use is part of setting up
            ready = process_time()
            with lab.timetable.piece(_view_count):
                images[key] = np.array([renderer.render(camera) for camera in cameras])
            each_view, reference = (process_time() - ready) / len(cameras), images[_ADDITIVE]
            errors = np.sqrt(((images[key] - reference) ** 2).mean(axis=(1, 2))) / reference.max(axis=(1, 2))
            measured[key].append((100 * errors.mean(), 1000 * each_view, 1000 * (ready - start)))
    for key, values in measured.items():
        # The first set-up may include compiling.
        (error, each_view, _), set_up = np.mean(values, axis=0), np.median(values, axis=0)[2]
        figures = {
            "rms_percent_of_peak": error,
            "milliseconds_a_view": each_view,
            "set_up_milliseconds": set_up,
        }
        lab.rows.append(
            Row(*key, figures | {"pixels": len(reference[0]), "views": len(values) * len(cameras)})
        )
    lab.plots["errors"] = partial(_plot, lab.rows, {key: each[0] for key, each in images.items()})


def _cameras(body: Volume, side: int, count: int, rng: np.random.Generator) -> list[Camera]:
    """Oblique views, whose pixels are about as large as the voxels."""
    spacing, size = float(body.spacing.mean()), round(1.5 * side)
    geometry: dict[str, Any] = {
        "isocentre": body.centre,
        "sod": 1e5,
        "sdd": 1e5 + 1,
        "image_size": (size, size),
    }
    angles = rng.uniform((-180, -30), (180, 30), (count, 2))
    return [Camera.from_c_arm(*each, pixel_spacing=(spacing, spacing), **geometry) for each in angles]


def _plot(rows: list[Row], images: dict[tuple[str, str], np.ndarray]) -> Figure:
    figure = Figure(figsize=(14, 4))
    by_padding, by_time, profile = figure.subplots(1, 3, gridspec_kw={"wspace": 0.25})
    middle = len(images[_ADDITIVE]) // 2
    for name in INTERPOLATIONS:
        own = [row.figures for row in rows if row.group == name]
        errors = [figures["rms_percent_of_peak"] for figures in own]
        by_padding.plot(_PADDINGS, errors, "o-", label=name)
        by_time.plot([figures["milliseconds_a_view"] for figures in own], errors, "o-")
        profile.plot(images[name, "padding 1"][middle], linewidth=1)
    by_time.axvline(rows[0].figures["milliseconds_a_view"], color="black", label=_ADDITIVE[0])
    profile.plot(images[_ADDITIVE][middle], "k--", linewidth=1)
    by_padding.set(xlabel="Padding", ylabel="RMS error (% of the peak)", yscale="log")
    by_time.set(xlabel="CPU milliseconds a view", xscale="log", yscale="log")
    profile.set(xlabel="Column", ylabel="Line integral", title="One view's middle row, with no padding")
    for axis in (by_padding.yaxis, by_time.xaxis, by_time.yaxis):
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter("")
    by_padding.legend()
    by_time.legend()
    return figure

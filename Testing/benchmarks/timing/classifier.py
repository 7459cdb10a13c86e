"""Classifying with the built-in model, and training."""

import json

import numpy as np

import xraypose
from benchmarks.timing.bench import COARSE, run_command, run_python, timed
from benchmarks.timing.rows import OURS, Row


def measure(bench):
    ct_path = bench.ct_paths(COARSE)[0]
    xrays = bench.xrays(ct_path, bench.count(12, 2))
    seconds, megabytes = run_command("classify", xrays[0].path, "--out", bench.folder / "classified")
    yield Row("`xraypose classify`, one image", "", OURS, seconds, megabytes=megabytes)
    classifier = xraypose.Classifier()
    seconds = [timed(classifier.classify, xray.read())[1] for xray in xrays]
    yield Row("Classifying each further image, in Python", "", OURS, float(np.median(seconds[1:])))

    steps, log = bench.count(100, 10), bench.folder / "progress"
    words = ("fit", ct_path, "--steps", steps, "--device", "cpu", "--out", bench.folder / "model.onnx")
    seconds, megabytes = run_python("-m", "xraypose_training", *words, "--progress", log)
    done = json.loads(log.read_text().splitlines()[-1])
    yield Row(f"`xraypose-train fit`, {steps} steps", COARSE, OURS, seconds, megabytes=megabytes)
    yield Row(
        "Each training step",
        COARSE,
        OURS,
        done["seconds"] / steps,
        note=f"{done['data_share']:.0%} making data",
    )

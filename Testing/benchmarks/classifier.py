"""The classifiers' accuracy and speed: ./run benchmark classifier [built-in | one-ct] [--model FILE]

`one-ct` trains for two minutes on all cores, so the machine must be quiet. `built-in` needs ../shared/data.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

from classifier_trials import answers, drr_trials, either_side, film_trials, mirrored, other_anatomy
from xraypose import Classifier, read_ct
from xraypose.sample import SAMPLE_CT_PATH

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
UNSEEN = ("chest_radiogenomics_r01001", "chest_lung1_001")
FILM_TURNS = 4


def show(name, errors, reliable):
    print(
        f"| {name} | {len(errors)} | {np.mean(errors <= 30):.1%} | {np.median(errors):.1f} "
        f"| {reliable.mean():.0%} | {np.sum(reliable & (errors > 30))} |",
        flush=True,
    )


def show_heading():
    print(
        "| Images | Count | Within 30 degrees | Median | Reliable | Reliable but wrong |\n" + "|---" * 6 + "|"
    )


def show_speed(classifier, trials):
    times = []
    for radiograph, _ in trials:
        start = perf_counter()
        classifier.classify(radiograph)
        times.append(1000 * (perf_counter() - start))
    print(
        f"\n{np.median(times):.1f} ms an image (median), {np.percentile(times, 95):.1f} (95th percentile)\n"
    )


def built_in(arguments):
    classifier, pooled = Classifier(arguments.model), {"plain": [], "realistic": []}
    show_heading()
    for seed, name in enumerate(UNSEEN):
        for kind, trials in drr_trials(
            read_ct(DATA / "ct" / f"{name}.nii.gz"), arguments.count, seed
        ).items():
            pooled[kind].append(answers(classifier, trials))
            show(f"{name}, {kind}", *pooled[kind][-1])
    for kind, parts in pooled.items():
        show(f"Both people, {kind}", *map(np.concatenate, zip(*parts, strict=True)))
    for whole, name in ((False, "corners cut off"), (True, "whole")):
        films = [trial for seed in range(FILM_TURNS) for trial in film_trials(DATA, seed, whole)]
        show(f"Real films, {name}", *answers(classifier, films))
        show(f"Real films, {name}; AP or PA", *answers(classifier, either_side(films)))
    show("Real films, whole, flipped left to right", *answers(classifier, mirrored(films)))
    show_speed(classifier, trials)
    for name, images in other_anatomy(DATA, 20).items():
        verdicts = [classifier.classify(image).verdict for image in images]
        print(f"{name}: {verdicts.count('reliable')} of {len(verdicts)} called reliable")


def one_ct(arguments):
    with TemporaryDirectory() as folder:
        model, progress = arguments.model or Path(folder, "model.onnx"), Path(folder, "progress")
        if not arguments.model:
            start = perf_counter()
            command = ["fit", SAMPLE_CT_PATH, "--minutes", "2", "--out", model, "--progress", progress]
            subprocess.run([sys.executable, "-m", "xraypose_training", *command], check=True)
            done = json.loads(progress.read_text().splitlines()[-1])
            print(
                f"{perf_counter() - start:.0f} s in all; {done['step']} steps, "
                f"{done['data_share']:.0%} of their time making data\n"
            )
        classifier = Classifier(model)
    show_heading()
    for kind, trials in drr_trials(read_ct(SAMPLE_CT_PATH), arguments.count).items():
        show(f"The same CT, {kind}", *answers(classifier, trials))
    if DATA.is_dir():
        drrs = [drr_trials(read_ct(DATA / "ct" / f"{name}.nii.gz"), arguments.count // 2) for name in UNSEEN]
        show("Two other people, realistic", *answers(classifier, [t for d in drrs for t in d["realistic"]]))
        films = [trial for seed in range(FILM_TURNS) for trial in film_trials(DATA, seed)]
        show("Real films", *answers(classifier, films))
    show_speed(classifier, trials)


if __name__ == "__main__":
    parts = {"one-ct": one_ct, "built-in": built_in}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, help="default: both")
    parser.add_argument("--model", type=Path, help="measure this model instead")
    parser.add_argument("--count", type=int, default=200, help="poses for each CT")
    arguments = parser.parse_args()
    for name in [arguments.part] if arguments.part else parts:
        if name == "built-in" and not DATA.is_dir():
            print("The built-in model's figures need the real images in ../shared/data")
        else:
            parts[name](arguments)

"""Questions with known answers for a classifier, for its tests and its benchmark."""

import csv

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from xraypose import Radiograph, Renderer, read_ct, read_radiograph
from xraypose.estimate.cases import KINDS, Conditions, random_cases
from xraypose.estimate.classify.modes import OPPOSITE
from xraypose.geometry.metrics import geodesic_degrees
from xraypose.geometry.rotations import named_view, rotation_from_c_arm


def drr_trials(ct, count, seed=0):
    """Plain and realistic (radiograph, [true rotation]) at the same poses, uniform over all rotations.

    The camera is shifted by up to 12 % of the anatomy, and the field is 1 to 1.7 times its size. Half of the
    realistic images have collimation and instruments. The images carry no geometry.
    """
    renderer, trials = Renderer(ct), {"plain": [], "realistic": []}
    for case in random_cases(ct, len(KINDS) * count, seed, Conditions(field=(1.0, 1.7), shift=0.12)):
        if case.kind == "any rotation":
            trials["plain"].append((Radiograph(renderer.render(case.truth)), [case.truth.rotation]))
            trials["realistic"].append((Radiograph(case.radiograph.pixels), [case.truth.rotation]))
    return trials


def film_trials(shared_data, seed=0, whole=False):
    """Each real film turned by a random angle, with black corners, and the rotations that count as right.

    The frame grows to keep the `whole` film, or else keeps its size. A PA film is stored mirrored, so it
    counts as AP; a lateral's side is not known.
    """
    rng, trials = np.random.default_rng(seed), []
    with (shared_data / "xray" / "labels.tsv").open(encoding="utf-8", errors="replace") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            pixels, angle = read_radiograph(shared_data / "xray" / row["file"]).pixels, rng.uniform(0, 360)
            # scipy turns anticlockwise on the screen, which is a negative turn about the beam.
            turned = ndimage.rotate(pixels, angle, reshape=whole, order=1)
            turn = Rotation.from_euler("z", -angle, degrees=True).as_matrix()
            view = rotation_from_c_arm(
                named_view("left-lateral" if row["view"] == "lateral" else "AP")
            ).as_matrix()
            views = [view, OPPOSITE @ view] if row["view"] == "lateral" else [view]
            trials.append((Radiograph(turned), [turn @ each for each in views]))
    return trials


def either_side(films):
    """The same trials, with a frontal film's other side counted as right too."""
    half_turn = Rotation.from_euler("z", 180, degrees=True).as_matrix()
    return [(radiograph, [views[0], views[0] @ half_turn]) for radiograph, views in films]


def mirrored(films):
    """The same trials flipped left to right, against the custom of clinics: each is now its opposite view."""
    return [(Radiograph(film.pixels[:, ::-1]), [OPPOSITE @ view for view in views]) for film, views in films]


def other_anatomy(shared_data, count):
    """Radiographs that show no chest, by name. No model is trained on any of these."""
    images = {}
    for name in ("head_dcmqa_ge", "head_invesalius", "hip_sts020", "knee_sts013"):
        trials = drr_trials(read_ct(shared_data / "ct" / f"{name}.nii.gz"), count // 2)
        images[name] = [radiograph for kind in trials.values() for radiograph, _ in kind]
    paired = shared_data / "paired"
    real = [*paired.glob("wrist_autoscoper/xr_*.tif"), *paired.glob("headphantom/*.dcm")]
    return images | {"real wrist frames and a head localizer": [read_radiograph(path) for path in real]}


def answers(classifier, trials):
    """The error of each trial in degrees, and whether it was called reliable."""
    results = [classifier.classify(radiograph) for radiograph, _ in trials]
    errors = [
        geodesic_degrees(r.rotation, np.array(t)).min() for r, (_, t) in zip(results, trials, strict=True)
    ]
    return np.array(errors), np.array([result.verdict == "reliable" for result in results])

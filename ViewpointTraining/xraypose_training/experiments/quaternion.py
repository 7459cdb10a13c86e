"""Sections 6.3 and 6.4: regression against classification, and the grids that classes can lie on."""

from dataclasses import replace

import numpy as np

from xraypose.estimate.classify.class_tree import ClassTree
from xraypose_training.experiments.drrs import Drrs
from xraypose_training.experiments.lab import Lab, Thesis
from xraypose_training.learner import degrees_off
from xraypose_training.settings import Settings

# For each grid, the thesis's figures for regression and for classification.
_GRIDS: dict[tuple[str, int], tuple[Thesis, Thesis]] = {
    ("deserno", 1000): ((4.77, 94.98), (None, None)),
    ("deserno-rolls", 5000): ((6.49, 91.82), (None, None)),
    ("marsaglia", 1000): ((11.44, 79.31), (10.51, 74.16)),
    ("marsaglia", 2000): ((11.95, 80.27), (7.31, 82.33)),
    ("marsaglia", 5000): ((6.9, 87.87), (4.84, 90.9)),
    ("marsaglia", 20_000): ((5.05, 90.2), (3.65, 89.48)),
}
_SIZES = (1000, 2000, 5000, 20_000)
_CHANGES: dict[str, dict] = {
    "regression": {"method": "quaternion-regression"},
    "Marsaglia's grid": {"sampler": "marsaglia"},
    "super-Fibonacci grid": {"sampler": "fibonacci"},
    "dense head": {"head": "dense"},
    "hard labels": {"labels": "hard"},
}


def run(lab: Lab) -> None:
    drrs = Drrs(lab)

    def compare(group: str, arm: str, settings: Settings, thesis: Thesis = (None, None)) -> None:
        test, model, more = drrs.test(settings), drrs.train(settings), {}
        if (classes := model.learner.method.readouts()[""].classes) is not None:
            nearest = classes[ClassTree(classes).nearest(test.quaternions.cpu().numpy())]
            more["grid_floor_degrees"] = np.median(degrees_off(nearest, test))
            for name, best in (("best_class", True), ("local_mean", False)):
                more[f"{name}_median_degrees"] = np.median(drrs.errors(model, test, best))
        lab.record(group, arm, [drrs.errors(model, test)], model.cost, thesis, **more)

    for index, (group, method) in enumerate((("Regression", "regression"), ("Classification", "classes"))):
        for (sampler, count), theses in _GRIDS.items():
            settings = drrs.settings(f"quaternion-{method}", sampler=sampler, classes=count, on_grid=True)
            compare(f"{group}, views on the grid", f"{sampler} {count}", settings, theses[index])
    ours = drrs.settings("quaternion-classes", classes=5000, head="smooth", decoder="mean")
    for count in _SIZES:
        compare("Our default, views at any rotation", f"hopf {count}", replace(ours, classes=count))
    for arm, change in _CHANGES.items():
        compare("One change to hopf 5000", arm, replace(ours, **change))

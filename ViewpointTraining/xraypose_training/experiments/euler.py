"""Section 6.2: all three angles at once, each by its own head."""

from dataclasses import replace

from xraypose.estimate.classify.decoders import EulerDecoder
from xraypose_training.experiments.drrs import Drrs, test_count
from xraypose_training.experiments.lab import Lab
from xraypose_training.methods.angles import degrees_apart, true_angles

_ANGLES = ("azimuth (primary)", "elevation (secondary)", "in-plane (roll)")


def run(lab: Lab) -> None:
    drrs = Drrs(lab)
    settings = drrs.settings("euler-classes")
    test, model = drrs.test(settings), drrs.train(settings)
    with lab.timetable.piece(test_count):
        outputs = model.learner.outputs(test.images).cpu().numpy()
    angles, _ = EulerDecoder(model.learner.method.readouts()[""]).angles(outputs)
    for name, errors in zip(_ANGLES, degrees_apart(angles, true_angles(test)).T, strict=True):
        lab.record("Each angle", name, [errors], model.cost)
    group = "The whole rotation"
    lab.record(group, "three heads, best class", [drrs.errors(model, test)], model.cost)
    lab.record(group, "three heads, local mean", [drrs.errors(model, test, best_class=False)], model.cost)
    ours = drrs.train(replace(settings, method="quaternion-classes", head="smooth", decoder="mean"))
    lab.record(group, "quaternion classes (our default)", [drrs.errors(ours, test)], ours.cost)

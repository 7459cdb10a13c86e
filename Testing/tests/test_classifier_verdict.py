"""Which models' answers are believed."""

import json
from dataclasses import asdict

import pytest

from xraypose.estimate.classify.verdict import Judge
from xraypose.geometry.rotations import CArmAngles, rotation_from_c_arm
from xraypose.io.classification import Mode
from xraypose.io.model_file import ModelDescription
from xraypose_training.settings import Settings, ViewRange


def judged(probability, *, on_others=True, within_30=0.99, header=None, **ranges):
    """Of an answer of AP, rolled by a quarter turn."""
    views = ViewRange(**ranges)
    card = {
        "training": {"settings": asdict(Settings(views=views))},
        "accuracy": {"on_other_patients": on_others, "within_30_degrees": within_30},
    }
    description = ModelDescription({}, 64, views.every_roll, False, json.loads(json.dumps(card)))
    best = Mode(rotation_from_c_arm(CArmAngles(180, 0, 90)).as_matrix(), probability, False)
    return Judge(description, "quaternion classes", "vote").judge(best, 1.0, header)


@pytest.mark.parametrize("ranges", [{"primary": (135, 225)}, {"secondary": (-30, 90)}, {"roll": (-20, 20)}])
def test_a_limit_on_any_angle_rules_out_reliable(ranges):
    verdict, reason, confidence = judged(1.0, **ranges)
    assert (verdict, confidence) == ("ambiguous", 0.5)
    assert "range of views" in reason


def test_a_whole_turn_may_begin_anywhere():
    assert judged(0.95, primary=(0, 360))[0] == "reliable"


@pytest.mark.parametrize("record", [{"on_others": False}, {"within_30": 0.97}])
def test_a_model_that_is_not_proven_on_other_people_must_be_surer(record):
    assert judged(0.986)[0] == "reliable"
    assert judged(0.986, **record)[0] == "ambiguous"
    assert judged(0.995, **record)[0] == "reliable"


@pytest.mark.parametrize(
    ("header", "degrees"),
    [((180, 0), None), ((-140, 20), None), ((90, 0), 90), ((180, 70), 70), ((0, 0), 180)],
)
def test_an_answer_far_from_the_headers_view_is_not_reliable(header, degrees):
    verdict, reason, _ = judged(1.0, header=CArmAngles(*header))
    assert verdict == ("ambiguous" if degrees else "reliable")
    assert (f"{degrees} degrees from" in reason, "mirrored" in reason) == (bool(degrees), degrees == 180)

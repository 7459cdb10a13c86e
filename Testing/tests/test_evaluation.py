from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from phantoms import CENTRE, torso_on
from xraypose import InputError, Result, Volume
from xraypose.estimate.cases import Conditions, random_cases
from xraypose.estimate.evaluation import Score, Summary, evaluate, score, summarise


@pytest.fixture(scope="module")
def ct():
    return torso_on("plain")


@pytest.fixture(scope="module")
def cases(ct):
    return list(random_cases(ct, 20))


def test_cases_keep_to_their_stated_ranges(cases):
    for case in cases:
        truth, radiograph = case.truth, case.radiograph
        share = truth.depth(CENTRE) / truth.sdd
        assert 0.595 < share < 0.855
        # The torso is about 105 mm wide.
        assert 0.8 * 100 < max(truth.image_size) * truth.pixel_spacing[0] * share < 1.5 * 112
        assert 384 <= max(radiograph.image_size) <= 512
        assert (radiograph.sdd, radiograph.pixel_spacing) == (truth.sdd, truth.pixel_spacing)
        assert radiograph.sod is radiograph.mirrored is radiograph.likely_mirrored is None
        assert truth.sees(case.targets).all()
        assert all(case.ct.contains(point) for point in case.targets[::500])
    tilts = np.abs([case.truth.c_arm_angles[1:] for case in cases]).max(axis=1)
    assert tilts[1::2].max() <= 30 < np.median(tilts[::2])
    assert 5 <= sum(case.settings.collimator is not None for case in cases) <= 15
    assert {np.sign(np.subtract(*case.radiograph.image_size)) for case in cases} == {-1, 0, 1}


@pytest.mark.parametrize("grid", ["plain", "sagittal"])
def test_every_other_case_has_one_ct_cut_along_the_body(grid):
    ct = torso_on(grid)
    whole, short, _, short_again = (case.ct for case in random_cases(ct, 4))
    assert whole is ct
    assert short is short_again
    assert np.ptp(short.corners, axis=0) / np.ptp(ct.corners, axis=0) == pytest.approx((1, 1, 0.7), abs=0.03)


def test_a_case_depends_on_its_seed_and_not_on_the_count(ct, cases):
    assert_array_equal(next(random_cases(ct, 1)).radiograph.pixels, cases[0].radiograph.pixels)
    assert not np.allclose(next(random_cases(ct, 1, seed=1)).truth.rotation, cases[0].truth.rotation)


def test_conditions_are_obeyed(ct):
    plain = Conditions(source_distance=(0.4, 0.4), clutter=0)
    usual, negative, mirrored = (
        next(random_cases(ct, 1, 0, replace(plain, **change)))
        for change in ({}, {"negative": 1}, {"mirrored": 1})
    )
    assert usual.truth.depth(CENTRE) / usual.truth.sdd == pytest.approx(0.4, abs=0.005)
    assert_array_equal(negative.radiograph.pixels, 1 - usual.radiograph.pixels)
    assert (usual.truth.mirrored, mirrored.truth.mirrored) == (False, True)
    assert np.abs(mirrored.radiograph.pixels[:, ::-1] - usual.radiograph.pixels).mean() < 0.03


def test_a_known_miss_gets_its_score(cases):
    truth = cases[0].truth
    missed = replace(truth, source=truth.source + 3 * truth.rotation[0])
    scored = score(cases[0], Result(missed, "ambiguous", "", 0.5, 0.5, False, (), {}), 1.5)
    assert (scored.angle, scored.spatial_error) == pytest.approx((0, 3))
    assert scored.projected_error == pytest.approx(3 * truth.sdd / truth.depth(CENTRE), rel=0.02)
    assert (scored.verdict, scored.seconds) == ("ambiguous", 1.5)


def test_the_summary_of_known_scores():
    rows = [
        (0.1, 0.2, 0.5, "reliable", 1),
        (1.0, 3.0, 4.0, "reliable", 2),
        (3.0, 1.0, 2.0, "ambiguous", 3),
        (5.0, 12.0, 9.0, "reliable", 4),
        (179.0, 80.0, 200.0, "failed", 5),
    ]
    assert summarise([Score("any rotation", *row) for row in rows]) == Summary(
        5, 3, 0.8, 3, 4, 0.2, 0.6, 1, 3
    )


def test_evaluating_the_sample_finds_its_poses_and_reports_progress(sample_ct):
    shares = []
    scores = evaluate(sample_ct, 2, progress=lambda done, step: shares.append(done))
    assert [each.within(2, 2) for each in scores] == [True, True]
    assert shares == sorted(shares)
    assert any(0.5 < share < 1 for share in shares)


def test_what_cannot_be_evaluated_is_refused(ct):
    with pytest.raises(InputError, match="air"):
        evaluate(Volume(np.full((9, 9, 9), -1000), np.eye(4)))
    with pytest.raises(InputError, match="number of cases"):
        evaluate(ct, 0)
    with pytest.raises(InputError, match="source_distance"):
        Conditions(source_distance=(0.9, 0.5))

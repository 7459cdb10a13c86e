"""Reading each method's outputs, and pooling them over crops, with no network."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from xraypose import InputError
from xraypose.estimate.classify.decoders import EULER_BINS, decoder_for
from xraypose.estimate.classify.modes import strongest_modes
from xraypose.estimate.classify.pooling import WINDOW_SHIFTS, pooled
from xraypose.geometry.rotations import c_arm_from_rotation, rotation_from_c_arm
from xraypose.io.model_file import ModelDescription, Readout, description_in, properties

AZIMUTHS = rotation_from_c_arm(np.outer(np.arange(360), (1, 0, 0))).as_quat()


def peak(bins, at, width=3):
    return -((((bins - at + 180) % 360 - 180) / width) ** 2) / 2


def angles_of(quaternion):
    return c_arm_from_rotation(Rotation.from_quat(quaternion))


@settings(max_examples=25)
@given(st.floats(-179, 179), st.floats(-75, 75), st.floats(-179, 179), st.booleans())
def test_three_heads_give_their_angles_also_where_the_bins_wrap(primary, secondary, roll, best):
    truth = primary, secondary, roll
    outputs = np.concatenate([peak(bins, at) for bins, at in zip(EULER_BINS, truth, strict=True)])
    (quaternion,), (weight,) = decoder_for(Readout("euler classes", None, 15, best)).answers(outputs[None])
    assert angles_of(quaternion) == pytest.approx(truth, abs=0.501 if best else 0.01)
    assert weight == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("readout", "outputs", "primary"),
    [
        (Readout("azimuth classes", AZIMUTHS, 15), peak(np.arange(360), 359.7), -0.3),
        (Readout("azimuth classes", AZIMUTHS, 15, best_class=True), peak(np.arange(360), 359.7), 0),
        (Readout("azimuth regression", None, 15), [2.5 * np.pi], 90),
        (Readout("quaternion regression", None, 15), -7 * AZIMUTHS[40], 40),
        (Readout("nearest neighbour", AZIMUTHS[[10, 20, 30]], 15), [99, -3, -1, -2], 20),
    ],
)
def test_each_decoder_reads_its_outputs(readout, outputs, primary):
    decoder = decoder_for(readout)
    assert decoder.width == len(outputs)
    assert angles_of(decoder.answers(np.array([outputs]))[0][0]) == pytest.approx((primary, 0, 0), abs=0.01)


@pytest.mark.parametrize(
    ("pooling", "primary"),
    [("centre", 20), ("entropy", -10), ("average", 0), ("autoencoder", 100), ("vote", -10)],
)
def test_each_pooling_takes_its_own_crop(pooling, primary):
    crops = [(100, 9), (350, 2), (340, 8), (20, 5), (260, 9), (10, 9)]
    outputs = np.array([peak(np.arange(360), *crop) for crop in crops])
    decoder = decoder_for(Readout("azimuth classes", AZIMUTHS, 4, best_class=True))
    votes = pooled(pooling, decoder, outputs, Rotation.identity(6).as_quat(), np.arange(6.0))
    assert angles_of(strongest_modes(*votes, 4, 1)[0][0]).primary == pytest.approx(primary, abs=0.01)


def test_the_81_crops_are_the_thesis_steps_of_5_in_400_pixels_row_by_row():
    assert 400 * WINDOW_SHIFTS[[0, 1, 9, 40, 80]] == pytest.approx(
        np.array([(-20, -20), (-15, -20), (-20, -15), (0, 0), (20, 20)])
    )


@pytest.mark.parametrize("damage", [('{"car"', '[{"car"'), ('"car":{', '"car":[],"x":{'), (":15", ":0")])
def test_a_description_keeps_its_categories_and_is_refused_if_damaged(damage):
    readouts = {
        "car": Readout("quaternion classes", AZIMUTHS[:3], 15, best_class=True),
        "bus": Readout("quaternion regression", None, 15),
    }
    card = dict.fromkeys(("note", "training", "accuracy"))
    metadata = properties(ModelDescription(readouts, 32, False, True, card))
    read = description_in(metadata)
    assert (list(read.readouts), read.plain, read.readouts["car"].best_class) == (["car", "bus"], True, True)
    with pytest.raises(InputError, match="damaged"):
        description_in({key: text.replace(*damage) for key, text in metadata.items()})

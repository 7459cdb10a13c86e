"""The bodies that training makes up, against a phantom whose shape is known."""

import numpy as np
import pytest

from xraypose import Volume
from xraypose_training.settings import Settings

pytest.importorskip("torch")
pytestmark = pytest.mark.full

from xraypose_training.anatomy import Anatomy  # noqa: E402
from xraypose_training.views import endless_views  # noqa: E402


@pytest.fixture(scope="module")
def thin_chest():
    """A wall of 9 mm around a lung, with an abdomen, a spine, and a heart on the left."""
    k, j, i = np.indices((60, 80, 100))
    voxels = np.where(np.hypot((i - 50) / 40, (j - 40) / 28) < 1, 0, -1000)
    voxels[(np.hypot((i - 50) / 37, (j - 40) / 25) < 1) & (k > 12)] = -850
    voxels[np.hypot(i - 34, j - 50) < 13] = 0
    voxels[np.hypot(i - 50, j - 20) < 8] = 700
    return Anatomy(Volume(voxels, np.diag([3.0, 3, 4, 1])), 48)


def test_a_thin_chest_wall_is_not_taken_for_the_table(thin_chest):
    bodies = [thin_chest.variant(np.random.default_rng(0), 0, table=t, whole=False) for t in (True, False)]
    assert np.abs(bodies[1].voxels - bodies[0].voxels).max() < 1


def test_a_body_is_tilted_between_ends_that_stay_square(thin_chest):
    rng, slopes = np.random.default_rng(0), []
    for _ in range(12):
        body = thin_chest.variant(rng, 1, table=False, whole=False)
        areas = (body.voxels > -950).sum(axis=(1, 2))
        assert min(areas[0], areas[-1]) > 0.6 * np.median(areas)
        _, front, up = body.points_above(200, 99).T
        slopes.append(np.degrees(np.arctan(np.polyfit(up, front, 1)[0])))
    assert 3 < np.std(slopes) < 12


def test_frontal_films_face_the_patient_as_in_a_clinic(thin_chest):
    views = endless_views(
        [thin_chest], Settings(input_size=48, standard_views=1), np.random.default_rng(0), None
    )
    frontal = [view for view in (next(views) for _ in range(30)) if abs(view.rotation[2, 1]) > 0.8]
    assert len(frontal) > 10
    assert all(view.rotation[2, 1] < 0 for view in frontal)
    middle_rows = np.median([view.pixels[30:42].mean(axis=0) for view in frontal], axis=0)
    assert middle_rows[42:50].mean() > middle_rows[22:30].mean() + 0.1

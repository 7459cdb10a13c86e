"""The thesis's grids and losses against its own equations, and each method from `fit` to `classify`."""

import json
from itertools import islice

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation
from scipy.special import log_softmax

from xraypose import Camera, Classifier, InputError, Radiograph, Renderer, cli
from xraypose.estimate.classify.class_tree import ClassTree
from xraypose.geometry.metrics import geodesic_degrees
from xraypose.geometry.rotations import c_arm_angles, rotation_from_c_arm
from xraypose.render.fourier import FourierRenderer
from xraypose.sample import SAMPLE_CT_PATH
from xraypose_training.cli import main
from xraypose_training.grids import class_rotations, deserno
from xraypose_training.settings import Settings

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.full

from xraypose_training.anatomy import Anatomy  # noqa: E402
from xraypose_training.methods import method_for  # noqa: E402
from xraypose_training.source import Batch, endless_source  # noqa: E402

RNG = np.random.default_rng


def settings_for(method="quaternion-classes", sampler="hopf", **more):
    return Settings(method=method, sampler=sampler, views=Settings.widest_views(method, sampler), **more)


def loss_of(method, outputs, angles):
    truth = torch.tensor(rotation_from_c_arm(np.array([angles])).as_quat(), dtype=torch.float32)
    return method.loss(torch.tensor(np.array([outputs]), dtype=torch.float32), Batch(None, truth)).item()


def test_deserno_gives_the_thesis_998_directions_and_4990_with_rolls():
    assert len(deserno(1000, (0,))) == 998
    classes, _ = class_rotations(settings_for(sampler="deserno-rolls", classes=5000))
    assert len(classes) == 4990
    assert set(c_arm_angles(classes)[:, 2].round()) == {-20, -10, 0, 10, 20}


@pytest.mark.parametrize("count", [1000, 20_000])
def test_marsaglia_leaves_the_floor_of_uniformly_random_classes(count):
    """A ball of radius r holds (r - sin r) / pi of all rotations, and half are empty at the median."""
    classes, truths = (
        class_rotations(Settings(sampler="marsaglia", classes=count))[0],
        RNG(1).normal(size=(3000, 4)),
    )
    truths = Rotation.from_quat(truths)
    radius = np.median(
        (classes[ClassTree(classes.as_quat()).nearest(truths.as_quat())] * truths.inv()).magnitude()
    )
    assert count * (radius - np.sin(radius)) / np.pi == pytest.approx(np.log(2), rel=0.1)


def test_quaternion_labels_are_equation_6_23_scaled_to_sum_to_one():
    method = method_for(Settings(classes=500, label_width=np.degrees(2 * np.sqrt(0.03))))
    logits, truth = RNG(0).normal(size=500), rotation_from_c_arm(np.array([170, 20, -100])).as_quat()
    labels = np.exp(-(1 - np.abs(method.classes @ truth)) / 0.03)
    expected = -labels @ log_softmax(logits) / labels.sum()
    assert loss_of(method, logits, (170, 20, -100)) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("kind", "labels"),
    [
        ("hard", np.eye(360)[2]),
        ("soft", np.roll([0.1] * 4 + [0.2] + [0.1] * 4 + [0] * 351, -2)),
        ("geometry", np.roll(np.exp(-np.abs(np.arange(-180, 180)) / 3), 182)),
    ],
)
def test_azimuth_labels_are_the_thesis_wrap_round_and_ignore_small_turns(kind, labels):
    logits, method = (
        RNG(0).normal(size=360),
        method_for(settings_for("azimuth-classes", labels=kind, label_width=3)),
    )
    assert loss_of(method, logits, (2, 5, -10)) == pytest.approx(
        -labels @ log_softmax(logits) / labels.sum(), rel=1e-4
    )


def test_the_euler_loss_is_the_sum_of_three_heads():
    logits = RNG(0).normal(size=900)
    expected = -sum(
        log_softmax(part)[n] for part, n in zip(np.split(logits, [360, 540]), (350, 110, 40), strict=True)
    )
    method = method_for(Settings(method="euler-classes", labels="hard"))
    assert loss_of(method, logits, (-10, 20.4, 40)) == pytest.approx(expected, rel=1e-4)


def test_the_regression_losses_are_equations_4_4_and_6_22():
    azimuth, quaternion = (
        method_for(settings_for(f"{name}-regression")) for name in ("azimuth", "quaternion")
    )
    assert loss_of(azimuth, [np.radians(350)], (50, 0, 0)) == pytest.approx(0.5, abs=1e-5)
    answer = -3 * rotation_from_c_arm(np.array([50, 0, 60])).as_quat()
    assert loss_of(quaternion, answer, (50, 0, 0)) == pytest.approx(0.25, abs=1e-5)


def test_views_on_the_grid_show_the_ct_at_the_rotation_of_their_label(sample_ct):
    choices = {"on_grid": True, "plain": True, "shift": 0, "realistic": 0, "field": (1.3, 1.3)}
    settings = Settings(sampler="marsaglia", classes=20, input_size=32, renderer="fourier", **choices)
    batch = endless_source([Anatomy(sample_ct, 32)], [], settings, RNG(0), torch.device("cpu")).batch()
    cosines = np.abs(batch.quaternions.numpy() @ class_rotations(settings)[0].as_quat().T)
    assert (cosines.max(axis=1).min(), len(set(cosines.argmax(axis=1)))) == (pytest.approx(1), 20)
    renderer = FourierRenderer(sample_ct, voxel_size=8)
    for image, quaternion in islice(zip(batch.images.numpy(), batch.quaternions.numpy(), strict=True), 5):
        angles = c_arm_angles(Rotation.from_quat([quaternion]))[0]
        geometry = {"sod": 1e4, "sdd": 1.01e4, "image_size": (32, 32), "pixel_spacing": (13, 13)}
        expected = renderer.render(Camera.from_c_arm(*angles, isocentre=sample_ct.centre, **geometry))
        assert np.corrcoef(image.ravel(), expected.ravel())[0, 1] > 0.9


TINY = "--steps 100 --input-size 32 --batch-size 64 --reuse 32 --realistic 0 --field 1.2 1.4"
AROUND = "--secondary -10 10 --roll -10 10"
METHODS = {
    "azimuth-regression": "--primary 100 260 --plain",
    "azimuth-classes": "--labels soft --decoder best --plain",
    "euler-classes": AROUND,
    "quaternion-regression": AROUND,
    "quaternion-classes": "--sampler deserno-rolls --secondary -10 10 --classes 500 --head dense "
    "--on-grid --plain",
    "nearest-neighbour": f"{AROUND} --classes 2000 --plain",
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")

    def model(method):
        if not (path := folder / f"{method}.onnx").exists():
            options = f"--method {method} {METHODS[method]} {TINY} --shift 0.04 --threads 1".split()
            assert main(["fit", str(SAMPLE_CT_PATH), "--out", str(path), *options]) == 0
        return path

    return model


@pytest.fixture(scope="module")
def trials(sample_ct):
    geometry = {"isocentre": sample_ct.centre, "image_size": (64, 64), "pixel_spacing": (9, 9)}
    cameras, renderer = (
        [Camera.from_c_arm(angle, **geometry) for angle in range(120, 241, 20)],
        Renderer(sample_ct),
    )
    return [(Radiograph(renderer.render(camera)), camera.rotation) for camera in cameras]


def median_error(classifier, trials):
    results = [classifier.classify(radiograph) for radiograph, _ in trials]
    assert all(result.verdict != "reliable" and result.confidence <= 0.5 for result in results)
    assert [result.probabilities.sum() for result in results] == pytest.approx([1] * len(trials))
    return np.median(
        [geodesic_degrees(r.rotation, truth) for r, (_, truth) in zip(results, trials, strict=True)]
    )


@pytest.mark.parametrize("method", METHODS)
def test_each_method_learns_and_classifies_but_only_the_default_is_ever_reliable(model, trials, method):
    """Always answering AP would leave 40 degrees."""
    assert median_error(Classifier(model(method)), trials) < 20


@pytest.mark.parametrize("pooling", ["vote", "entropy", "average", "autoencoder"])
def test_each_pooling_classifies(model, trials, pooling):
    autoencoder = model("nearest-neighbour") if pooling == "autoencoder" else None
    assert (
        median_error(Classifier(model("azimuth-classes"), pooling=pooling, autoencoder=autoencoder), trials)
        < 20
    )


def test_classify_says_that_an_azimuth_model_assumes_the_other_angles(model, trials, tmp_path):
    Image.fromarray((trials[1][0].pixels * 30).astype(np.uint8)).save(tmp_path / "film.png")
    options = ["--model", model("azimuth-classes"), "--pooling", "entropy", "--out", tmp_path / "out"]
    assert cli.main(map(str, ["classify", tmp_path / "film.png", *options])) == 0
    content = json.loads((tmp_path / "out" / "film.json").read_text())
    assert content["c_arm_angles"]["primary"] == pytest.approx(140, abs=20)
    assert {"secondary_angle", "roll_angle"} <= content["assumed"].keys()


def test_choices_that_a_model_cannot_serve_are_refused(model):
    regression = model("azimuth-regression")
    for choices, cause in (
        ({"pooling": "entropy"}, "no entropy"),
        ({"pooling": "median"}, "no pooling called"),
        ({"pooling": "autoencoder"}, "go together"),
        ({"pooling": "autoencoder", "autoencoder": regression}, "no autoencoder"),
        ({"category": "car"}, "no categories"),
    ):
        with pytest.raises(InputError, match=cause):
            Classifier(regression, **choices)

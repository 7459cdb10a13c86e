"""The built-in model, model files, and the commands that use them."""

import csv
import json
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from scipy.spatial.transform import Rotation

from classifier_trials import answers, drr_trials, either_side, film_trials, mirrored, other_anatomy
from xraypose import Camera, Classifier, Estimator, InputError, Radiograph, Simulator, read_ct
from xraypose.cli import main
from xraypose.estimate.classify.batch import classify_files
from xraypose.estimate.classify.convention import leaning_to_ap
from xraypose.estimate.classify.modes import OPPOSITE
from xraypose.geometry.metrics import geodesic_degrees
from xraypose.geometry.rotations import rotation_from_c_arm
from xraypose.io import model_file
from xraypose.io.classification import Mode
from xraypose.sample import SAMPLE_CT_PATH

pytest.importorskip("onnxruntime")

ANGLES = {"ap": (180, 0, 0), "oblique": (140, 15, 0), "lateral": (90, 0, 0), "turned": (180, 0, 100)}


@pytest.fixture(scope="module")
def classifier():
    return Classifier()


@pytest.fixture(scope="module")
def views(sample_ct):
    """By name, the pixels and the true rotation."""
    simulator = Simulator(sample_ct)
    geometry = {"isocentre": sample_ct.centre, "image_size": (200, 180), "pixel_spacing": (2.5, 2.5)}
    cameras = {name: Camera.from_c_arm(*angles, **geometry) for name, angles in ANGLES.items()}
    return {n: (simulator.simulate(c, np.random.default_rng(0)), c.rotation) for n, c in cameras.items()}


@pytest.fixture
def films(views, tmp_path):
    folder = tmp_path / "films"
    folder.mkdir()
    pictures = {name: pixels for name, (pixels, _) in views.items()}
    for name, pixels in (pictures | {"noise": np.random.default_rng(0).random((90, 90))}).items():
        Image.fromarray((pixels * 255).astype(np.uint8)).save(folder / f"{name}.png")
    return folder


@pytest.mark.parametrize("name", ANGLES)
def test_the_best_mode_and_the_likeliest_class_are_the_true_view(classifier, views, name):
    pixels, truth = views[name]
    result = classifier.classify(Radiograph(pixels))
    assert geodesic_degrees(result.rotation, truth) < 8
    assert (result.verdict, result.mirrored, result.inverted) == ("reliable", False, False)
    assert result.probabilities.shape == (len(result.quaternions),)
    assert result.probabilities.sum() == pytest.approx(1)
    assert abs(result.quaternions[result.probabilities.argmax()] @ result.quaternion) > np.cos(np.radians(10))


@pytest.mark.parametrize("zoom", [(0.3, 0.3), (12, 12), (1, 2)])
def test_any_size_and_unequal_pixels_give_the_same_view(classifier, views, zoom):
    pixels, truth = views["oblique"]
    resized = Radiograph(4000 * ndimage.zoom(pixels, zoom, order=1) - 700, (2.5 / zoom[1], 2.5 / zoom[0]))
    assert geodesic_degrees(classifier.classify(resized).rotation, truth) < 8


@pytest.mark.parametrize("shape", [(16, 16), (16, 5000), (3000, 17)])
def test_odd_shapes_get_an_answer_that_is_not_reliable(classifier, shape):
    assert classifier.classify(Radiograph(np.random.default_rng(0).random(shape))).verdict != "reliable"


def test_a_mirrored_image_is_the_opposite_view_unless_it_is_known_to_be_mirrored(classifier, views):
    pixels, truth = views["oblique"]
    unknown = classifier.classify(Radiograph(pixels[:, ::-1]))
    assert geodesic_degrees(unknown.rotation, OPPOSITE @ truth) < 12
    assert unknown.assumed["mirrored"] is False
    for hint in ("mirrored", "likely_mirrored"):
        radiograph = Radiograph(pixels[:, ::-1], **{hint: True})
        known = classifier.classify(radiograph)
        assert known.mirrored
        assert geodesic_degrees(known.rotation, truth) < 8
        assert classifier.hints(radiograph)[0] == pytest.approx(unknown.rotation)


@pytest.mark.parametrize(
    ("primaries", "probabilities", "best", "probability"),
    [
        ((5, 170), (0.6, 0.3), 1, 0.6),
        ((5, 170), (0.81, 0.19), 0, 0.81),
        ((170, 5), (0.6, 0.4), 0, 0.6),
        ((5, 90), (0.6, 0.4), 0, 0.6),
        ((60, 240), (0.6, 0.4), 0, 0.6),
    ],
)
def test_only_a_doubtful_pa_gives_way_to_its_ap(primaries, probabilities, best, probability):
    rotations = rotation_from_c_arm(np.array([[primary, 0, 0] for primary in primaries])).as_matrix()
    rolled = Rotation.from_euler("z", 70, degrees=True).as_matrix() @ rotations
    modes = leaning_to_ap(tuple(Mode(*pair, False) for pair in zip(rolled, probabilities, strict=True)))
    assert modes[0].rotation == pytest.approx(rolled[best])
    assert modes[0].probability == pytest.approx(probability)
    assert modes[0].probability + modes[1].probability == pytest.approx(sum(probabilities))


def test_a_negative_is_recognised(classifier, views):
    pixels, truth = views["ap"]
    result = classifier.classify(Radiograph(-pixels))
    assert result.inverted
    assert geodesic_degrees(result.rotation, truth) < 8


def test_patterns_are_not_called_reliable(classifier):
    rows, columns = np.indices((200, 200))
    noise = np.random.default_rng(1).random(rows.shape)
    disc, checks = np.hypot(rows - 100, columns - 90) < 70, (rows // 25 + columns // 25) % 2
    for pixels in (noise, ndimage.gaussian_filter(noise, 12), rows, disc, checks, rows + columns == 0):
        assert classifier.classify(Radiograph(pixels)).verdict != "reliable"


def test_the_built_in_model_is_small_and_names_no_file(classifier):
    model = classifier.path.read_bytes()
    assert len(model) <= 10_000_000
    assert b".nii" not in model
    assert b".py" not in model[-500_000:]
    assert classifier.description.card["accuracy"]["on_other_patients"]


def resealed(model, old, new):
    assert old in model
    seal = model[model.index(b"xraypose model") :][: len(model_file.UNSEALED)]
    return model.replace(seal, model_file.UNSEALED.encode()).replace(old, new)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda model: b"", "empty"),
        (lambda model: model[: len(model) // 2], "damaged or truncated"),
        (lambda model: model[:500_000] + bytes([model[500_000] ^ 1]) + model[500_001:], "damaged"),
        (lambda model: model.replace(b"xraypose model", b"somebody else!"), "not a model that xraypose"),
        (lambda model: pickle.dumps({"weights": [1, 2]}), "not a model that xraypose"),
        (lambda model: model.replace(b"model, format 1,", b"model, format 2,"), "format 2.*update"),
    ],
)
def test_a_bad_model_file_is_refused_by_name(classifier, tmp_path, spoil, cause):
    (tmp_path / "bad.onnx").write_bytes(spoil(classifier.path.read_bytes()))
    with pytest.raises(InputError, match=rf"bad\.onnx: .*{cause}"):
        Classifier(tmp_path / "bad.onnx")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"quaternion classes", b"quaternion regress", "newer"),
        (b'"mode_radius"', b'"node_radius"', "description is damaged"),
        (b'"input_size":64', b'"input_size":63', "damaged"),
        (b"\x04Relu", b"\x04Exec", "damaged"),
    ],
)
def test_a_sound_checksum_does_not_vouch_for_the_content(classifier, tmp_path, old, new, cause):
    model_file.write_sealed(tmp_path / "odd.onnx", resealed(classifier.path.read_bytes(), old, new))
    with pytest.raises(InputError, match=rf"odd\.onnx: .*{cause}"):
        Classifier(tmp_path / "odd.onnx")


def test_classifying_imports_no_torch(films, tmp_path):
    code = "import sys; from xraypose.cli import main; main(sys.argv[1:]); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, "classify", films, "--out", tmp_path / "out"], check=True)
    assert (tmp_path / "out" / "ap.json").exists()


def test_classify_writes_each_result_and_goes_on_past_a_bad_image(films, views, tmp_path, capsys):
    (films / "broken.png").write_bytes(b"\x89PNG nothing more")
    assert main(["classify", str(films), "--out", str(tmp_path / "out")]) == 1
    assert "broken.png" in capsys.readouterr().err
    content = json.loads((tmp_path / "out" / "oblique.json").read_text())
    assert geodesic_degrees(np.array(content["rotation"]), views["oblique"][1]) < 8
    assert {"format", "quaternion", "mirrored", "confidence", "alternatives", "assumed"} <= content.keys()
    assert content["image_size"] == [200, 180]
    with (tmp_path / "out" / "summary.csv").open() as file:
        verdicts = {row["image"]: row["verdict"] for row in csv.DictReader(file)}
    expected = {f"{name}.png": "reliable" for name in ANGLES}
    assert verdicts == expected | {"noise.png": "failed", "broken.png": "refused"}


def test_classify_replaces_only_its_own_result_for_the_same_image(films, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    (out / "lateral.json").write_text("[1]")
    shutil.copy(films / "turned.png", tmp_path / "ap.png")
    for image in (films / "ap.png", films / "ap.png", tmp_path / "ap.png", films / "lateral.png"):
        assert main(["classify", str(image), "--out", str(out)]) == 0
    assert {path.stem for path in out.glob("*.json")} == {"ap", "ap-1", "lateral", "lateral-1"}
    assert (out / "lateral.json").read_text() == "[1]"
    (out / "summary.csv").write_text("mine\n")
    assert main(["classify", str(films), "--out", str(out)]) == 1
    assert (out / "summary.csv").read_text() == "mine\n"


@pytest.mark.parametrize(
    ("options", "order"),
    [
        (["--view", "right-lateral", "--top", "2"], ["lateral", "oblique"]),
        (["--query", "ap.png", "--top", "1"], ["oblique"]),
        (["--query", "ap.png", "--any-roll"], ["turned", "oblique", "lateral"]),
        (["--view", "PA", "--sided", "--top", "1"], ["lateral"]),
    ],
)
def test_retrieve_lists_the_nearest_first(films, monkeypatch, capsys, options, order):
    monkeypatch.chdir(films)
    assert main(["retrieve", ".", *options, "--out", "found.csv"]) == 0
    assert [line.split()[-1] for line in capsys.readouterr().out.splitlines()] == [f"{n}.png" for n in order]
    with (films / "found.csv").open() as file:
        assert [row["path"] for row in csv.DictReader(file)] == [f"{name}.png" for name in order]


def test_retrieve_replaces_only_its_own_table(films, tmp_path):
    call = ["retrieve", str(films), "--view", "AP", "--out", str(tmp_path / "labels.csv")]
    assert (main(call), main(call)) == (0, 0)
    (tmp_path / "labels.csv").write_text("path,view\n")
    assert main(call) == 1
    assert (tmp_path / "labels.csv").read_text() == "path,view\n"


def test_the_summary_has_one_row_for_each_image_and_names_the_model(classifier, films, tmp_path):
    def rows(*names):
        main(["classify", *(str(films / name) for name in names), "--out", str(tmp_path / "out")])
        with (tmp_path / "out" / "summary.csv").open() as file:
            return [(row["image"], row["verdict"], row["model"]) for row in csv.DictReader(file)]

    assert rows("a.png", "b.png") == [("a.png", "refused", ""), ("b.png", "refused", "")]
    ((_, verdict, model),) = rows("ap.png")
    assert (verdict, len(model)) == ("reliable", 12)
    assert f"sha256 {model}".encode() in classifier.path.read_bytes()
    (films / "ap.png").write_bytes(b"\x89PNG nothing more")
    assert rows("ap.png") == [("ap.png", "refused", "")]
    picture = Image.open(films / "lateral.png")
    for count in (3, 2):
        picture.save(films / "run.tif", save_all=True, append_images=[picture.copy()] * (count - 1))
        assert rows("run.tif") == [("run.tif", "reliable", model)] * count
    with pytest.raises(ZeroDivisionError):
        classify_files(classifier, [films / "run.tif"], tmp_path / "out", on_image=lambda _: 1 / 0)
    assert rows("mistyped.png") == [("run.tif", "reliable", model)] * 2


def test_a_film_that_looks_opposite_to_its_header_is_not_reliable(classifier, views):
    film = Radiograph(views["ap"][0], c_arm_angles=(180, 0, 0))
    assert classifier.classify(film).verdict == "reliable"
    assert classifier.classify(film.with_geometry(likely_mirrored=True)).verdict == "ambiguous"


def test_retrieve_refuses_a_query_that_is_no_chest(films, capsys):
    assert main(["retrieve", str(films), "--query", str(films / "noise.png")]) == 1
    assert "noise.png: this is unlike" in capsys.readouterr().err


def test_estimate_tries_the_models_answers(classifier, films, views, tmp_path, monkeypatch):
    heard, estimate = [], Estimator.estimate

    def listening(self, radiograph, progress, *, hints):
        heard.extend(hints)
        return estimate(self, radiograph, progress, hints=hints)

    monkeypatch.setattr(Estimator, "estimate", listening)
    call = ["estimate", SAMPLE_CT_PATH, films / "oblique.png", "--pixel-spacing", 2.5, "--workers", 1]
    assert main(map(str, [*call, "--out", tmp_path, "--model", films / "ap.png"])) == 1
    assert main(map(str, [*call, "--out", tmp_path, "--model", classifier.path])) == 0
    assert geodesic_degrees(heard[0], views["oblique"][1]) < 8
    rotation = json.loads((tmp_path / "oblique.json").read_text())["rotation"]
    assert geodesic_degrees(np.array(rotation), views["oblique"][1]) < 2


@pytest.fixture(scope="module")
def errors_on_a_stranger(classifier, shared_data):
    trials = drr_trials(read_ct(shared_data / "ct" / "chest_lung1_001.nii.gz"), 60)
    return np.array([answers(classifier, each)[0] for each in trials.values()])


@pytest.fixture(scope="module")
def real_films(shared_data):
    return film_trials(shared_data)


@pytest.mark.full
def test_a_person_it_never_saw_is_within_30_degrees(errors_on_a_stranger):
    assert np.mean(errors_on_a_stranger <= 30) >= 0.955


@pytest.mark.full
@pytest.mark.xfail(strict=True, reason="an aim not yet met: the median is 5.5 to 6.5 degrees")
def test_a_person_it_never_saw_has_a_median_of_4_8_degrees(errors_on_a_stranger):
    assert np.median(errors_on_a_stranger, axis=1).max() <= 4.8


@pytest.mark.full
def test_real_films_are_right_up_to_a_mirror(classifier, real_films):
    assert np.mean(answers(classifier, either_side(real_films))[0] <= 30) >= 0.98


@pytest.mark.full
def test_real_films_are_on_the_right_side_too(classifier, real_films):
    assert np.mean(answers(classifier, real_films)[0] <= 30) >= 0.98


@pytest.mark.full
def test_the_side_is_read_from_the_film_and_not_just_assumed(classifier, real_films):
    frontal = [(film, views) for film, views in real_films if len(views) == 1]
    assert np.mean(answers(classifier, mirrored(frontal))[0] <= 30) >= 0.7


@pytest.mark.full
def test_a_flipped_film_read_from_the_wrong_side_is_not_reliable(classifier, shared_data):
    errors, reliable = answers(classifier, mirrored(film_trials(shared_data, whole=True)))
    assert np.sum(reliable & (errors > 30)) <= 1
    assert not np.any(reliable & (errors > 90))
    assert reliable.mean() >= 0.6


@pytest.mark.full
def test_other_anatomy_is_not_called_reliable(classifier, shared_data):
    for name, images in other_anatomy(shared_data, 10).items():
        assert "reliable" not in [classifier.classify(image).verdict for image in images], name

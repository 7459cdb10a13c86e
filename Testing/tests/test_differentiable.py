"""The torch modules, on CPU tensors."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from exact_rays import exact_projection, rms_of_peak
from phantoms import CENTRE, GRIDS, blobs, torso_on, volume_of
from xraypose import Camera, FourierRenderer, InputError, Renderer
from xraypose.geometry.projections import Projections
from xraypose.render.attenuation import attenuation

pytestmark = pytest.mark.full
torch = pytest.importorskip("torch")

from xraypose.render.differentiable import TorchFourierRenderer, TorchRenderer  # noqa: E402

DETECTOR = {"image_size": (60, 47), "pixel_spacing": (4.0, 5.0), "principal_point": (27.0, 25.0)}
ANGLES = [(0, 0, 0), (100, 10, 20), (20, 80, 0), (-135, -35, 100)]
BLOBS = volume_of(
    lambda offsets: blobs(offsets, [(20, 25, -10), (-22, -20, 15), (10, -25, -20)], 9),
    GRIDS["anisotropic"] * 1.3,
    (64, 64, 24),
)


def camera_at(*angles, table_axis=None, **more):
    return replace(Camera.from_c_arm(*angles, isocentre=CENTRE, **DETECTOR, **more), table_axis=table_axis)


def tensors_of(cameras):
    return [torch.tensor(array) for array in Projections.of(cameras)[:3]]


@pytest.mark.parametrize("smooth", [True, False])
def test_cone_beam_views_are_within_one_percent_of_exact_rays(smooth):
    ct = torso_on("oblique and left-handed")
    cameras = [camera_at(*angles) for angles in ANGLES] + [camera_at(50, 30, sod=30, sdd=80, mirrored=True)]
    images = TorchRenderer(ct, cameras[0], smooth=smooth)(*tensors_of(cameras))
    assert images.dtype == torch.float32
    for image, camera in zip(images.numpy(), cameras, strict=True):
        exact = exact_projection(
            attenuation(ct.voxels), ct.ras_from_ijk, camera.projection, camera.image_size, 2
        )
        assert rms_of_peak(image[::2, ::2], exact) < 0.01


@pytest.mark.parametrize("grid", ["plain", "oblique"])
def test_localizers_are_those_of_the_cpu(grid):
    ct, cameras = torso_on(grid), [camera_at(angle, table_axis=1) for angle in (0, 70)]
    images, renderer = TorchRenderer(ct, cameras[0])(*tensors_of(cameras)), Renderer(ct, smooth=True)
    assert_allclose(images, [renderer.render(camera) for camera in cameras], atol=2e-3)


@pytest.mark.parametrize("table_axis", [None, 0])
def test_fourier_views_are_those_of_the_cpu(table_axis):
    ct = torso_on("left-handed")
    cameras = [camera_at(*angles, table_axis=table_axis, mirrored=n == 1) for n, angles in enumerate(ANGLES)]
    cameras += [
        replace(cameras[0], source=cameras[0].source + shift) for shift in ([900, 0, 0], [0, -600, 0])
    ]
    images, renderer = (
        TorchFourierRenderer(ct, cameras[0])(*tensors_of(cameras)),
        FourierRenderer(ct, "cubic"),
    )
    assert_allclose(images, [renderer.render(camera) for camera in cameras], atol=3e-3)


@pytest.mark.parametrize(
    ("kind", "camera"),
    [
        (TorchRenderer, camera_at(30, 20, 10, sod=300, sdd=600)),
        (TorchRenderer, camera_at(10, 70, 0, sod=300, sdd=600, mirrored=True)),
        (TorchRenderer, camera_at(40, 30, 0, sod=90, sdd=120)),
        (TorchRenderer, camera_at(70, sod=300, sdd=600, table_axis=1)),
        (TorchFourierRenderer, camera_at(30, 20, 10, sod=300, sdd=600)),
    ],
    ids=["cone", "from above", "wide", "localizer", "Fourier"],
)
def test_gradients_match_finite_differences(kind, camera):
    renderer = kind(BLOBS, camera).double()

    def images(values):
        intrinsics = torch.tensor(camera.intrinsics).repeat(len(values), 1, 1)
        intrinsics[:, [0, 1], [0, 1]] *= 1 + values[:, 6:7] / 100
        return renderer(*renderer.poses(values[:, :3], values[:, 3:6]), intrinsics)

    start, steps = torch.zeros(1, 7, dtype=torch.float64, requires_grad=True), torch.eye(7).double()
    changes = (images(0.8 * steps) - images(-0.8 * steps)) / 1.6
    image = images(start)[0]
    # Each parameter's own change weighs the pixels, so every entry on the diagonal is far from zero.
    expected = changes.flatten(1) @ changes.flatten(1).T
    found = torch.cat([torch.autograd.grad(image, start, change, retain_graph=True)[0] for change in changes])
    sizes = expected.diag().sqrt()
    assert_allclose(found / sizes.outer(sizes), expected / sizes.outer(sizes), atol=0.05)


def test_the_gradient_in_the_voxels_is_the_projections_adjoint():
    camera = camera_at(30, 20)
    renderer, poses = TorchRenderer(BLOBS, camera).double(), tensors_of([camera, camera_at(0, 85)])
    generator = torch.Generator().manual_seed(0)
    renderer.values = torch.nn.Parameter(renderer.values)
    weights = torch.randn(2, 47, 60, generator=generator).double()
    renderer(*poses).backward(weights)
    gradient, other = renderer.values.grad, torch.randn(renderer.values.shape, generator=generator).double()
    renderer.values = torch.nn.Parameter(other, requires_grad=False)
    assert float((renderer(*poses) * weights).sum()) == pytest.approx(float((gradient * other).sum()))


def test_poses_turn_the_ct_about_its_centre_and_then_shift_it():
    camera = camera_at(30, 20)
    rotations, sources = TorchRenderer(BLOBS, camera).poses(
        torch.tensor([[0.0, 0, 90]]), torch.tensor([[1.0, 2, 3]])
    )
    assert_allclose(
        rotations[0], Rotation.from_euler("z", 90, degrees=True).as_matrix() @ camera.rotation, atol=1e-9
    )
    assert_allclose(rotations[0].numpy() @ (CENTRE - sources[0].numpy()), (1, 2, 753))


@pytest.mark.parametrize("kind", [TorchRenderer, TorchFourierRenderer])
@pytest.mark.parametrize("table_axis", [None, 1])
def test_the_work_stays_on_the_modules_device_and_is_never_read_back(kind, table_axis):
    """The meta device holds no values, and refuses to be mixed with the CPU, as a GPU does."""
    cameras = [camera_at(*angles, table_axis=table_axis) for angles in ANGLES]
    cameras.append(camera_at(50, 30, sod=30, sdd=80, table_axis=table_axis))
    renderer = kind(BLOBS, cameras[0]).to("meta")
    images = renderer(*(tensor.requires_grad_() for tensor in tensors_of(cameras)))
    assert (images.device.type, images.shape, images.requires_grad) == ("meta", (5, 47, 60), True)
    assert not renderer.state_dict()


@pytest.mark.parametrize("kind", [TorchRenderer, TorchFourierRenderer])
def test_poses_that_make_no_sense_are_refused(kind):
    renderer, (rotations, sources, _) = kind(BLOBS, camera_at(0)), tensors_of([camera_at(0)])
    with pytest.raises(InputError, match=r"must be \(n, 3, 3\)"):
        renderer(rotations[0], sources[0])
    with pytest.raises(InputError, match="finite"):
        renderer(rotations, sources * np.nan)

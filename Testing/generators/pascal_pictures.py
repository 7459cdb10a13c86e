"""Renders made-up cars, chairs and aeroplanes with VTK, in the layout of PASCAL3D+.

python Testing/generators/pascal_pictures.py DIR [COUNT]

DIR/pascal3d gets COUNT training and COUNT test pictures of each, and DIR/synthetic four times as many in the
layout of Render for CNN. Every picture shows a new mesh. It needs a display.
"""

import sys
from pathlib import Path

import numpy as np
import vtkmodules.vtkRenderingOpenGL2  # noqa: F401 (it makes the render window)
from PIL import Image
from scipy.io import savemat
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersCore import vtkAppendPolyData
from vtkmodules.vtkFiltersSources import vtkCubeSource, vtkSuperquadricSource
from vtkmodules.vtkRenderingCore import (
    vtkActor,
    vtkLight,
    vtkPolyDataMapper,
    vtkRenderer,
    vtkRenderWindow,
    vtkWindowToImageFilter,
)

WIDTH, HEIGHT, FOCAL_PIXELS = 160, 120, 3000
ANCHOR = (0.3, -0.4, 0.2)
"""A point in the object's frame. Each annotation says where VTK put it."""

# Parts as (round, middle, size), each also mirrored in x. As in the data set, z is up and the front faces -y.
SHAPES = {
    "car": [
        (False, (0, 0, -0.03), (0.42, 1, 0.16)),
        (False, (0, 0.2, 0.13), (0.36, 0.56, 0.18)),
        (True, (0.22, -0.3, -0.12), (0.08, 0.22, 0.22)),
        (True, (0.22, 0.3, -0.12), (0.08, 0.22, 0.22)),
    ],
    "chair": [
        (False, (0, 0, -0.05), (0.5, 0.5, 0.07)),
        (False, (0, 0.23, 0.22), (0.5, 0.06, 0.52)),
        (False, (0.21, -0.21, -0.26), (0.06, 0.06, 0.42)),
        (False, (0.21, 0.21, -0.26), (0.06, 0.06, 0.42)),
    ],
    "aeroplane": [
        (True, (0, 0, 0), (0.17, 1, 0.17)),
        (False, (0.25, -0.06, 0), (0.5, 0.2, 0.03)),
        (False, (0.1, 0.42, 0.02), (0.2, 0.1, 0.02)),
        (False, (0, 0.42, 0.14), (0.03, 0.14, 0.26)),
        (True, (0.22, -0.15, -0.06), (0.09, 0.2, 0.09)),
    ],
}


def mesh_of(category, rng):
    whole, stretch = vtkAppendPolyData(), rng.uniform(0.8, 1.2, 3)
    for is_round, middle, size in SHAPES[category]:
        size = size * stretch * rng.uniform(0.85, 1.15, 3)
        for side in (1, -1):
            part = vtkSuperquadricSource(scale=size, axis_of_symmetry=2) if is_round else vtkCubeSource()
            if not is_round:
                part.SetBounds(np.outer(size, (-0.5, 0.5)).ravel())
            part.SetCenter(middle * stretch * (side, 1, 1))
            whole.AddInputConnection(part.GetOutputPort())
    whole.Update()
    return whole.GetOutput()


class Studio:
    def __init__(self):
        self.mapper, self.renderer, self.light = vtkPolyDataMapper(), vtkRenderer(), vtkLight()
        self.actor = vtkActor(mapper=self.mapper)
        self.actor.GetProperty().SetAmbient(0.25)
        self.renderer.AddActor(self.actor)
        self.renderer.AddLight(self.light)
        self.window = vtkRenderWindow(size=(WIDTH, HEIGHT), multi_samples=0, off_screen_rendering=True)
        self.window.AddRenderer(self.renderer)

    def shoot(self, category, rng, clutter):
        """The picture, and the object as the data set annotates it."""
        azimuth, elevation, theta = np.round([rng.uniform(0, 359), rng.uniform(-5, 40), rng.normal(0, 7)])
        distance, principal = rng.uniform(36, 48), rng.uniform(-1, 1, 2) * (20, 6) + (WIDTH / 2, HEIGHT / 2)
        self.mapper.SetInputData(mesh_of(category, rng))
        self.actor.GetProperty().SetColor(rng.uniform(0.55, 1, 3))
        camera = self.renderer.GetActiveCamera()
        camera.position, camera.focal_point, camera.view_up = (0, -distance, 0), (0, 0, 0), (0, 0, 1)
        camera.Azimuth(azimuth)
        camera.Elevation(elevation)
        camera.OrthogonalizeViewUp()
        camera.Roll(theta)
        camera.SetViewAngle(np.degrees(2 * np.arctan(HEIGHT / 2 / FOCAL_PIXELS)))
        camera.SetWindowCenter(1 - 2 * principal[0] / WIDTH, 2 * principal[1] / HEIGHT - 1)
        self.light.SetPosition(np.array(camera.position) / distance + rng.normal((0, 0, 0.7), 0.3))
        self.renderer.ResetCameraClippingRange()
        self.window.Render()
        grab = vtkWindowToImageFilter(input=self.window, read_front_buffer=False, should_rerender=False)
        grab.Update()
        colours = vtk_to_numpy(grab.GetOutput().GetPointData().GetScalars()).reshape(HEIGHT, WIDTH, 3)[::-1]
        shown = colours.any(axis=2)
        patches = Image.fromarray(rng.integers(30 - clutter // 3, 30 + clutter, (9, 12, 3), np.uint8))
        picture = np.where(shown[..., None], colours, patches.resize((WIDTH, HEIGHT)))
        rows, columns = np.nonzero(shown)
        self.renderer.SetWorldPoint(*ANCHOR, 1)
        self.renderer.WorldToDisplay()
        column, height, _ = self.renderer.GetDisplayPoint()
        viewpoint = {"azimuth": azimuth, "elevation": elevation, "theta": theta, "distance": distance}
        viewpoint |= {"focal": 1.0, "viewport": float(FOCAL_PIXELS), "px": principal[0], "py": principal[1]}
        return Image.fromarray(picture), {
            "class": category,
            "bbox": np.array([columns.min(), rows.min(), columns.max(), rows.max()]) + 1.0,
            "viewpoint": viewpoint,
            "anchors": {"corner": {"location": [column, HEIGHT - height], "status": 1}},
            "truncated": 0,
            "occluded": 0,
        }


def made(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def write_pictures(folder, count):
    root, studio, rng = folder / "pascal3d", Studio(), np.random.default_rng(0)
    lists = {"train": [], "val": []}
    for category in SHAPES:
        for number in range(2 * count):
            picture, annotation = studio.shoot(category, rng, clutter=90)
            name = f"{category}_{number:06}"
            origin, suffix = ("imagenet", "JPEG") if number < count // 2 else ("pascal", "jpg")
            if origin == "pascal":
                lists["train" if number < count else "val"].append(name)
            picture.save(made(root / "Images" / f"{category}_{origin}" / f"{name}.{suffix}"))
            record = {"filename": f"{name}.{suffix}", "objects": annotation}
            savemat(made(root / "Annotations" / f"{category}_{origin}" / f"{name}.mat"), {"record": record})
        for number in range(4 * count):
            picture, annotation = studio.shoot(category, rng, clutter=10)
            view = annotation["viewpoint"]
            angles = f"a{view['azimuth']:03.0f}_e{view['elevation']:03.0f}_t{-view['theta'] % 360:03.0f}"
            path = (
                folder
                / "synthetic"
                / category
                / f"{category}_{number}_{angles}_d{view['distance']:03.0f}.jpg"
            )
            picture.crop(tuple(annotation["bbox"] - (1, 1, 0, 0))).save(made(path))
    for name, stems in lists.items():
        made(root / f"PASCAL/VOCdevkit/VOC2012/ImageSets/Main/{name}.txt").write_text("\n".join(stems))


if __name__ == "__main__":
    write_pictures(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 100)

"""The torch kernel, on CPU tensors."""

import subprocess
import sys

import numpy as np
import pytest

from xraypose import Camera, Renderer


@pytest.mark.full
@pytest.mark.parametrize("angles", [(180, 0), (80, 15), (20, 80)])
def test_views_of_the_sample_agree_with_scipys(sample_ct, angles):
    pytest.importorskip("torch")
    camera = Camera.from_c_arm(
        *angles, isocentre=sample_ct.centre, image_size=(120, 90), pixel_spacing=(4, 5)
    )
    ours, theirs = (Renderer(sample_ct, backend=backend).render(camera) for backend in ("torch", "scipy"))
    np.testing.assert_allclose(ours, theirs, atol=1e-5 * theirs.max())


def test_torch_is_not_imported_unless_it_is_asked_for():
    code = (
        "import sys, numpy, xraypose;"
        "ct = xraypose.Volume(numpy.zeros((4, 4, 4)), numpy.eye(4));"
        "xraypose.Renderer(ct).render(xraypose.Camera.from_view('AP', isocentre=ct.centre));"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)

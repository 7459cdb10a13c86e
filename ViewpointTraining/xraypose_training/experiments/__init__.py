"""The experiments of Hounkanrin's thesis, on any CTs. docs/experiments.md describes them.

Each is a module with a function `run(lab)`. Only those modules import torch.
"""

EXPERIMENTS = {
    "fourier-rendering": "chapter 3: each interpolation and padding against additive projection",
    "azimuth": "chapters 4 and 5: regression, nearest neighbour and three kinds of label; sigma; input size",
    "augmentation": "5.5 to 5.7.2: realistic DRRs, shifts and turns, one CT against many, window size",
    "test-time-crops": "5.7.3: choosing among 81 crops by entropy, by averaging and by autoencoder",
    "euler": "6.2: a head for each of three angles",
    "quaternion": "6.3 and 6.4: regression against classification, on four grids of 1000 to 20000 classes",
    "pascal3d": "chapter 7: photographs in the layout of PASCAL3D+",
}

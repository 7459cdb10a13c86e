"""Trains the built-in chest model: python Testing/generators/chest_model.py DATA [OPTION...]

DATA is the folder of public CTs that docs/classifiers.md lists. Options go on to `xraypose-train fit`.
"""

import sys
from pathlib import Path

from xraypose.io.model_file import BUILT_IN_MODEL_PATH
from xraypose_training.cli import main

CHESTS = ("4dlung113", "acrinflt013", "cmbcrc01068", "lidc0001", "lidc0314", "tcgalihc_a3kf")
TRAINING = [*(f"ct/chest_{name}" for name in CHESTS), "paired/acrin042/ct"]
TRAINING += ["ct/abdomen_crlm1004", "ct/abdomen_crlm1006"]
VALIDATION = ["ct/chest_radiogenomics_r01001"]
NOT_CHESTS = ["ct/abdomen_totalseg", "ct/torso_acrinflt001"]
NOTE = (
    "The chest model of xraypose. Trained on CTs from The Cancer Imaging Archive (4D-Lung, ACRIN-FLT-Breast, "
    "ACRIN-NSCLC-FDG-PET, CMB-CRC, Colorectal-Liver-Metastases, LIDC-IDRI, TCGA-LIHC) and TotalSegmentator. "
    "Credits and licences are in NOTICE.md beside it."
)
OPTIONS = (
    "--network deep --sampler fibonacci --steps 8400 --learning-rate 0.005 --reuse 42 "
    "--field 0.9 1.75 --standard-views 0.18 --threads 1"
)

if __name__ == "__main__":
    training, validation, not_chests = (
        [str(Path(sys.argv[1], f"{name}.nii.gz")) for name in names]
        for names in (TRAINING, VALIDATION, NOT_CHESTS)
    )
    cts = [*training, "--validate", *validation, "--others", *not_chests]
    sys.exit(
        main(
            ["fit", *cts, "--out", str(BUILT_IN_MODEL_PATH), "--note", NOTE, *OPTIONS.split(), *sys.argv[2:]]
        )
    )

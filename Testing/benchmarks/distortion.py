"""What an image intensifier's pincushion costs if it is left in the picture. Needs ../shared."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from benchmarks.accuracy import HELD_OUT
from benchmarks.inputs import SHARED_DATA
from xraypose import Estimator, read_ct
from xraypose.estimate.cases import random_cases
from xraypose.estimate.evaluation import score, summarise


def with_pincushion(pixels, share):
    """Stretched outwards, by `share` at the edge of the round field and as the cube of the radius."""
    middle = (np.array(pixels.shape)[:, None, None] - 1) / 2
    offsets = np.indices(pixels.shape) - middle
    squared = (offsets**2).sum(axis=0) / middle.min() ** 2
    return ndimage.map_coordinates(pixels, middle + offsets / (1 + share * squared), order=1) * (squared < 1)


def main():
    cases = [
        case
        for name in ("chest", "abdomen")
        for case in random_cases(read_ct(SHARED_DATA / "ct" / f"{HELD_OUT[name][0]}.nii.gz"), 6, seed=30)
    ]
    estimators = {ct: Estimator(ct) for ct in {case.ct for case in cases}}
    print("| Pincushion at the edge | Degrees | mm, detector | mm, 3D | `reliable` |\n|---|---|---|---|---|")
    for share in (0, 0.02, 0.05):
        bent = [
            replace(case.radiograph, pixels=with_pincushion(case.radiograph.pixels, share)) for case in cases
        ]
        total = summarise(
            [score(c, estimators[c.ct].estimate(x), 0) for c, x in zip(cases, bent, strict=True)]
        )
        medians = total.median_angle, total.median_projected_error, total.median_spatial_error
        print(
            f"| {share:.0%} | {' | '.join(f'{m:.2f}' for m in medians)} | {total.reliable:.0%} |", flush=True
        )


if __name__ == "__main__":
    main()

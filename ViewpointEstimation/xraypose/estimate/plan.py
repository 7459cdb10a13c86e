"""Where to search, the likeliest geometry first."""

from collections.abc import Iterator

import numpy as np

from xraypose.estimate.search import Sweep
from xraypose.io.radiograph import Radiograph

_DISTANCE_STEP = 1.125
_QUICK = {"pixels": 22, "directions": 500, "rolls": 36, "keep": 60}
_THOROUGH = {"pixels": 31, "directions": 1000, "rolls": 48, "keep": 150}


def sweeps(radiograph: Radiograph, field_width: float, anatomy_width: float) -> Iterator[Sweep]:
    """Every sweep worth making, for an exposed field `field_width` mm wide on the detector."""
    sdd = radiograph.unposed_camera().sdd
    if radiograph.pixel_spacing is None:
        # With no scale, all that is known is that the field is not far from the anatomy's size.
        filling = sdd * anatomy_width / field_width
        bands = [_band(filling * share, 4) for share in (1.2, 0.75, 1.9, 0.47)]
    elif radiograph.is_localizer:
        bands = [_band(sdd, 1)]
    else:
        bands = [_band(0.755 * sdd, 4), _band(0.472 * sdd, 4)]
        if radiograph.sod is not None and not bands[0][0] <= radiograph.sod <= bands[0][-1]:
            bands.insert(0, _band(radiograph.sod, 3))
    likely = bool(radiograph.likely_mirrored)
    mirrors = [likely, not likely] if radiograph.mirrored is None else [radiograph.mirrored]
    for effort, some_bands in ((_QUICK, bands), (_THOROUGH, bands[:1])):
        for band in some_bands:
            for mirrored in mirrors:
                yield Sweep(band, mirrored, **effort)


def _band(middle: float, count: int) -> list[float]:
    return (middle * _DISTANCE_STEP ** (np.arange(count) - (count - 1) / 2)).tolist()

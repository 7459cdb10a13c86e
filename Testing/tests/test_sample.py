import gzip

import numpy as np

from xraypose.sample import SAMPLE_CT_PATH, sample_pair


def test_the_sample_is_small_credited_and_has_no_header_text():
    assert SAMPLE_CT_PATH.stat().st_size <= 3_000_000
    assert "Armato" in (SAMPLE_CT_PATH.parent / "NOTICE.md").read_text()
    with gzip.open(SAMPLE_CT_PATH) as file:
        header = file.read(352)
    # NIfTI-1's data_type and db_name, descrip and aux_file, intent_name, and the flag for extensions.
    assert not any(header[4:32] + header[148:252] + header[328:344] + header[348:])


def test_the_sample_lies_the_right_way_round_in_ras(sample_ct):
    def hu_around(ras):
        i, j, k = np.rint(np.linalg.solve(sample_ct.ras_from_ijk, [*ras, 1])[:3]).astype(int)
        return sample_ct.voxels[k - 1 : k + 2, j - 3 : j + 4, i - 3 : i + 4].mean()

    middle = -15
    assert hu_around((middle + 80, 0, -270)) > 0, "the liver is low on the right"
    assert hu_around((middle + 80, 0, -110)) < -700, "with lung above it"
    assert hu_around((middle - 55, 40, -185)) > 0, "the heart is on the left, in front"
    assert hu_around((middle - 55, -60, -185)) < -600, "with lung behind it"
    assert hu_around((middle + 70, 40, -165)) < -600, "and lung across from it"


def test_the_sample_pair_repeats_and_does_not_give_its_pose_away():
    (ct, radiograph, camera), (_, again, _) = sample_pair(), sample_pair()
    assert np.array_equal(radiograph.pixels, again.pixels)
    assert (radiograph.image_size, radiograph.sdd, radiograph.sod) == (camera.image_size, camera.sdd, None)
    assert camera.sees(ct.centre)

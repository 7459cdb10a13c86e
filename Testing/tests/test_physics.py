"""Spectra, attenuation and tissues, against values known apart from our table."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xraypose import InputError
from xraypose.render.spectrum import Beam, attenuation_at, tube_spectrum
from xraypose.render.tissues import CT_KEV, bone_share, soft_tissue_share


# Hubbell and Seltzer, NIST Standard Reference Database 126: g/cm3, then cm2/g at 40, 60 and 100 keV.
@pytest.mark.parametrize(
    ("material", "density", "nist"),
    [
        ("water", 1.0, (0.2683, 0.2059, 0.1707)),
        ("soft_tissue", 1.06, (0.2688, 0.2048, 0.1693)),
        ("bone", 1.92, (0.6655, 0.3148, 0.1855)),
        ("air", 0.001205, (0.2485, 0.1875, 0.1541)),
        ("aluminium", 2.699, (0.5685, 0.2778, 0.1704)),
        ("copper", 8.96, (4.862, 1.593, 0.4584)),
    ],
)
def test_attenuation_matches_nist(material, density, nist):
    ours = [attenuation_at(material, kev) * 10 / density for kev in (40, 60, 100)]
    assert ours == pytest.approx(nist, rel=0.005)


@pytest.mark.parametrize("kvp", [40, 60, 90, 120, 150])
def test_a_spectrum_ends_at_the_tube_voltage(kvp):
    kev, photons = tube_spectrum(kvp, 2.5)
    assert photons.sum() == pytest.approx(1)
    assert kev[photons > 0].max() == kvp - 1


def test_tungstens_k_line_appears_only_above_its_edge():
    def line_over_neighbour(kvp):
        kev, photons = tube_spectrum(kvp, 2.5)
        return photons[kev == 59].item() / photons[kev == 55].item()

    assert line_over_neighbour(65) < 1
    assert line_over_neighbour(120) > 2


@given(st.floats(40, 150), st.floats(0, 6), st.floats(0, 0.5))
def test_the_beam_hardens_with_depth(kvp, aluminium, copper):
    depths = np.arange(0, 401, 50)
    transmission = Beam(kvp, aluminium, copper).transmission({"water": depths})
    slopes = -np.diff(np.log(transmission)) / 50
    assert transmission[0] == pytest.approx(1)
    assert (np.diff(slopes) < 0).all()
    assert slopes.min() > attenuation_at("water", kvp + 5)


@pytest.mark.parametrize("kvp", [60, 90, 125])
@pytest.mark.parametrize(
    "layers", [{"water": 20}, {"soft_tissue": 250, "bone": 30}, {"water": 200, "steel": 2}]
)
def test_energy_bands_agree_with_a_sum_over_the_whole_spectrum(kvp, layers):
    def through(layers, kev):
        return np.exp(-sum(mm * attenuation_at(name, kev) for name, mm in layers.items()))

    energies, photons = tube_spectrum(kvp, 3)
    signal = photons * [kev * (1 - through({"caesium_iodide": 0.6}, kev)) for kev in energies]
    expected = np.average([through(layers, kev) for kev in energies], weights=signal)
    assert np.log(Beam(kvp, 3).transmission(layers)) == pytest.approx(np.log(expected), rel=0.01)


@given(st.integers(-940, 30_000))
def test_the_tissues_add_up_to_the_voxels_own_attenuation(hu):
    soft, bone = (share(np.array([hu], np.int16)).item() for share in (soft_tissue_share, bone_share))
    mu = soft * attenuation_at("soft_tissue", CT_KEV) + bone * attenuation_at("bone", CT_KEV)
    assert min(soft, bone) >= 0
    assert mu == pytest.approx(attenuation_at("water", CT_KEV) * (1 + hu / 1000), rel=1e-4)


def test_air_padding_fat_and_muscle_hold_no_bone():
    hu = np.array([np.nan, -3024, -1000, -100, 40])
    assert not bone_share(hu).any()
    assert (soft_tissue_share(hu) > 0).tolist() == [False, False, False, True, True]


@pytest.mark.parametrize("kvp", [39, 151, np.nan])
def test_a_voltage_outside_the_table_is_refused(kvp):
    with pytest.raises(InputError, match="kvp"):
        Beam(kvp, 3)

"""Write xraypose/data/physics.csv. Needs `pip install spekpy xraydb`."""

from pathlib import Path

import numpy as np
import spekpy
import xraydb

TABLE = Path(__file__).parents[2] / "ViewpointEstimation/xraypose/data/physics.csv"
BIN_KEV = 2
ENERGIES = np.arange(11, 150, BIN_KEV)
VOLTAGES = range(40, 151, 5)
ANODE_DEGREES = 12

# Density in g/cm3, and shares by mass. The tissues are those of ICRU Report 44.
SOFT_TISSUE = {"H": 10.2, "C": 14.3, "N": 3.4, "O": 70.8, "Na": 0.2, "P": 0.3, "S": 0.3, "Cl": 0.2, "K": 0.3}
BONE = {"H": 3.4, "C": 15.5, "N": 4.2, "O": 43.5, "Na": 0.1, "Mg": 0.2, "P": 10.3, "S": 0.3, "Ca": 22.5}
MATERIALS = {
    "air": (0.001205, {"C": 0.0124, "N": 75.5268, "O": 23.1781, "Ar": 1.2827}),
    "water": (1.0, {"H": 11.1898, "O": 88.8102}),
    "soft_tissue": (1.06, SOFT_TISSUE),
    "bone": (1.92, BONE),
    "steel": (7.9, {"Fe": 71, "Cr": 19, "Ni": 10}),
    "aluminium": (2.699, {"Al": 100}),
    "copper": (8.96, {"Cu": 100}),
    "caesium_iodide": (4.51, {"Cs": 51.1549, "I": 48.8451}),
}


def attenuation_per_mm(density, percentages):
    cm2_per_gram = sum(
        share / 100 * xraydb.mu_elam(name, ENERGIES * 1e3) for name, share in percentages.items()
    )
    return cm2_per_gram * density / 10


def photon_shares(kvp):
    kev, fluence = spekpy.Spek(kvp=kvp, th=ANODE_DEGREES, dk=0.5).get_spectrum()
    edges = np.append(ENERGIES, ENERGIES[-1] + BIN_KEV) - BIN_KEV / 2
    photons = np.histogram(kev, edges, weights=fluence)[0]
    return photons / photons.sum()


def main():
    columns = {"kev": ENERGIES}
    columns |= {name: attenuation_per_mm(*material) for name, material in MATERIALS.items()}
    columns |= {f"kvp{kvp}": photon_shares(kvp) for kvp in VOLTAGES}
    rows = np.column_stack(list(columns.values()))
    np.savetxt(TABLE, rows, fmt="%.5g", delimiter=",", header=",".join(columns), comments="")


if __name__ == "__main__":
    main()

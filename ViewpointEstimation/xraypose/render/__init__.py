"""Simulated X-rays: cone beam, Fourier, and the physics of a real radiograph."""

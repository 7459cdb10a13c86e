"""Cameras, volumes, rotations, samplers and error measures."""

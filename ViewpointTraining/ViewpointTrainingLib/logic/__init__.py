"""What the module does. Nothing here imports Qt or torch."""

"""Running the examples of the README and the docs."""

"""The parts of `batch.estimate_files`: listing jobs, solving them on workers, and knowing finished ones."""

"""Running a trained classifier: a viewpoint with no CT."""

"""Finding the pose: propose, refine, judge."""

"""Trains viewpoint classifiers on DRRs. It needs torch; docs/classifiers.md describes it."""

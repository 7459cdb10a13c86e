"""Viewpoints of objects in photographs (thesis chapter 7)."""

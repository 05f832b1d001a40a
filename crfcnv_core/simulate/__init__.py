"""Seeded simulators of labelled samples."""

"""The shipped data and model."""

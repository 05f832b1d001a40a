"""Summaries of the segments of many samples."""

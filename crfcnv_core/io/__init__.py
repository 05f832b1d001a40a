"""Parsers and writers for probe tables, labels, gene tracks, calls and models."""

"""Inputs, settings, curation and runs: what the API, command line, dashboard and report share."""

"""Scoring calls against labels, cross-validation, training and method comparison."""

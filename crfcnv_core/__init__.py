"""Copy-number calling with no user interface: types, methods, evaluation and files."""

"""The lessons' experiments: small, seeded, and run on the real callers."""

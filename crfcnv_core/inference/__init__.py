"""Exact inference on linear chains, and the compilation and threading that every kernel uses."""

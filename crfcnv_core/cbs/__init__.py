"""Circular binary segmentation (Olshen et al. 2004; Venkatraman & Olshen 2007)."""

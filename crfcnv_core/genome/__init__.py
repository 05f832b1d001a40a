"""The genome itself: chromosome names, assemblies, bins, regions and annotation."""

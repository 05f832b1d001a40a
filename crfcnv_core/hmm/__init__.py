"""Hidden Markov models of log2 ratios and of read depth, on the same inference as the CRFs."""

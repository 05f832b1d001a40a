"""Genes, cytobands and tracks on calls, and the tables that summarise them."""

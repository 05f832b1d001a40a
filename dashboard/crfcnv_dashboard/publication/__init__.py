"""Static figures for papers, drawn by matplotlib from the tables of the interactive figures."""

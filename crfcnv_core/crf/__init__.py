"""Linear-chain CRFs: their likelihood, their training, and the model of Yin & Li (2010)."""

"""The Learn tab, with one module per lesson. The experiments are in `crfcnv_core.teaching`."""

"""The adaptive CRF: its features are calibrated per sample, so one set of weights fits all.

`model.AdaptiveCRF` runs `calibration`, then `features` (with `emissions` and `weights`),
`decoding`, `postprocessing` and `output`. `supervision` and `train` learn from labels.

A state is an index into the model's copy numbers. Values and standard deviations (SD) are in log2
units, and lengths in probes, unless stated.
"""

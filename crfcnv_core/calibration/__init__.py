"""Per-sample calibration: noise model, centre and state means, estimated without labels.

`calibrate.calibrate_profile` runs the steps in order: `probe_weights`, `initial_segmentation` with
`noise_model`, `centre`, `model_averaging` over `segment_mixture`, `map_refinement` over
`imm_filter`, and `residuals`.

Values and standard deviations (SD) are in log2 units, and lengths in probes, unless stated.
"""

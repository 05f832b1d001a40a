"""How well planted events rank the paper's grid: `python -m benchmarks.spike_ins`."""

import os
from pathlib import Path

import crfcnv
import pandas as pd
from crfcnv.results import Samples

SEEDS = (0, 1, 2)
# The rows of each benchmark set that are used.
SAMPLE_RANGES = {"simulated": slice(100, 130), "spliced": slice(None)}


def compute_grid_errors(samples: Samples) -> pd.Series:
    """Return the paper's CRF's validation MAE at each (u, σ²), averaged over the folds."""
    return crfcnv.cross_validate(samples).table().groupby(["u", "sigma2"])["mae"].mean()


def main() -> None:
    """Print the Spearman correlation of the true and the estimated errors, and the cost."""
    for name, sample_range in SAMPLE_RANGES.items():
        samples = crfcnv.read(Path(os.environ["CRFCNV_DATA"], f"{name}.tsv.gz"))[sample_range]
        true_errors = compute_grid_errors(samples)
        for seed in SEEDS:
            estimated_errors = compute_grid_errors(crfcnv.spike_in(samples, seed))
            correlation = true_errors.corr(estimated_errors, method="spearman")
            excess = true_errors[estimated_errors.idxmin()] / true_errors.min() - 1
            print(f"{name}, seed {seed}: {correlation:.2f}, {excess:.0%} above best", flush=True)


if __name__ == "__main__":
    main()

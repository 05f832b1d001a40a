"""The keywords that configure a method in `call`, `train`, `cross_validate` and `report`."""

from typing import Literal, TypedDict

from crfcnv_core.genome.chromosomes import Sex


class Settings(TypedDict, total=False):
    """The settings of all methods. A method rejects those that it lacks, and lists its own.

    Attributes:
        states: Number of copy-number states, 3 to 6 (all but depth-hmm).
        u: Dependence length, in probes on each side (crf, paper-crf).
        sigma2: Variance of the Gaussian prior on the weights (crf, paper-crf).
        centre: Log2 ratio of two copies; estimated by default (crf).
        purity: Fraction of tumour cells; estimated by default (crf).
        ploidy: Their mean copy number, with allele fractions; estimated by default (crf).
        sex: The sample's sex; inferred by default (all).
        reference_sex: Sex of the reference that the ratios are relative to (all).
        cohort: Whether to remove the probe effects that the samples share (crf).
        optimiser: Newton's method or conjugate gradient (paper-crf).
        alpha: Significance level of a split (cbs).
        undo: How splits are undone (cbs).
        undo_sd: Minimum step for `sdundo`, in standard deviations (cbs).
        undo_prune: Maximum relative increase in the sum of squares for `prune` (cbs).
        calling: How segment means become copy numbers (cbs).
        loss: Log2 threshold of a loss (cbs).
        gain: Log2 threshold of a gain (cbs).
        cautious: Whether a call must also be statistically significant (cbs).
        smooth: Whether to smooth outliers before segmenting (cbs).
        min_width: Minimum segment length, in probes (cbs).
        seed: Seed of the permutations (cbs).
        decoding: Viterbi or posterior decoding (hmm, robust-hmm, depth-hmm).
        iterations: Maximum number of Baum-Welch iterations (hmm, robust-hmm).
        stiffness: Log10 penalty on a change of state (hmm, robust-hmm).
        outliers: Prior probability that a probe is an outlier (robust-hmm).
        switches: State switches per megabase (depth-hmm).
        multipliers: Whether to correct depth by the cohort's site multipliers (depth-hmm).
        reestimate: Whether to refit the multipliers to the calls (depth-hmm).
        diploid_kb: Length of a leading region known to have two copies, in kb (depth-hmm).
    """

    states: int
    u: int
    sigma2: float
    centre: float | None
    purity: float | None
    ploidy: float | None
    sex: Sex
    reference_sex: Sex
    cohort: bool
    optimiser: Literal["newton", "cg"]
    alpha: float
    undo: Literal["auto", "none", "sdundo", "prune"]
    undo_sd: float
    undo_prune: float
    calling: Literal["thresholds", "merge-levels"]
    loss: float
    gain: float
    cautious: bool
    smooth: bool
    min_width: int
    seed: int
    decoding: Literal["viterbi", "posterior"]
    iterations: int
    stiffness: int
    outliers: float
    switches: float
    multipliers: bool
    reestimate: bool
    diploid_kb: int

"""Tables 2 to 5 of Yin & Li (2010), recomputed and shown beside the published values.

All follow the paper's convention: a sample's chromosomes are concatenated, and F matches the ends
of segments.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crfcnv_core.caller import Caller
from crfcnv_core.crf.paper import PaperCRF
from crfcnv_core.evaluation.comparison import MethodEvaluation, count_true_segments, evaluate_method
from crfcnv_core.evaluation.cross_validation import (
    Fold,
    create_folds,
    search_grid,
    select_best_result,
)
from crfcnv_core.methods import call_samples, create_caller
from crfcnv_core.profile import Profile
from crfcnv_core.simulate.tumours import simulate_tumours

# Breakpoint matching tolerances (the paper's "match extents") of Tables 3 and 5, in probes.
TOLERANCES = range(5)
# State counts of the paper's two experiments.
CORIELL_STATE_COUNT = 3
SIMULATION_STATE_COUNT = 6
# Arbitrary; fixed so that Tables 4 and 5 are reproducible.
SIMULATION_SEED = 2010

# Row labels.
GROUND_TRUTH = "Truth"
CRF_SELECTED = "Paper's CRF"
CRF_FIXED = "Paper's CRF, u = 1 and m = 21"
CBS_SEGMENTS = "CBS, all breakpoints"
CBS_CALLS = "CBS, copy-number calls"
HMM_DEFAULT = "Robust HMM, default priors"
HMM_TRAINED = "Robust HMM, trained"

PUBLISHED_TABLE_2 = {
    GROUND_TRUTH: (5, 3, 5, 3, 5, 3, 5, 5, 5, 5, 3, 5, 2, 3, 3, 60),
    CRF_SELECTED: (5, 3, 5, 3, 5, 3, 5, 5, 3, 3, 3, 5, 2, 3, 3, 56),
    CBS_SEGMENTS: (17, 42, 7, 6, 9, 5, 5, 6, 5, 5, 13, 7, 17, 3, 9, 156),
    HMM_DEFAULT: (9, 83, 9, 7, 11, 3, 7, 5, 11, 11, 21, 5, 16, 10, 16, 224),
    HMM_TRAINED: (3, 3, 5, 3, 5, 3, 5, 5, 3, 3, 3, 5, 2, 3, 3, 54),
}
PUBLISHED_TABLE_3 = {
    CRF_SELECTED: (0.638, 0.914, 0.948, 0.967, 0.967),
    CBS_SEGMENTS: (0.333, 0.500, 0.519, 0.519, 0.519),
    HMM_TRAINED: (0.877, 0.947, 0.947, 0.947, 0.947),
}
PUBLISHED_TABLE_4 = {
    GROUND_TRUTH: (997, 8299),
    CRF_SELECTED: (966, 8868),
    CBS_SEGMENTS: (867, 7430),
    HMM_TRAINED: (784, 6692),
}
PUBLISHED_TABLE_5 = {  # group 2, then group 3
    CRF_SELECTED: (0.590, 0.792, 0.875, 0.900, 0.906, 0.568, 0.786, 0.864, 0.889, 0.896),
    CBS_SEGMENTS: (0.436, 0.850, 0.885, 0.900, 0.909, 0.436, 0.847, 0.893, 0.911, 0.918),
    HMM_TRAINED: (0.702, 0.801, 0.832, 0.852, 0.855, 0.697, 0.805, 0.840, 0.858, 0.869),
}

# Each table's rows in order, with a comment on how the row differs from the paper's.
TABLE_2_COMMENTS = {
    GROUND_TRUTH: "Our labels lack the short loss on chromosome 15 of line 10 (GM07081).",
    CRF_SELECTED: "Each fold selects its own u and σ² here. The paper reports only its first "
    "fold's choice.",
    CRF_FIXED: "That first choice, used in every fold, gives the published counts.",
    CBS_SEGMENTS: "Ours has DNAcopy's defaults, on the concatenated genome. The paper ran a Matlab "
    "version, with settings that it does not give.",
    CBS_CALLS: "Not in the paper. Thresholds tuned on the training lines discard most of those "
    "breakpoints.",
    HMM_DEFAULT: "Ours is after Shah et al., with priors of our own: CNA-HMMer's were not "
    "available.",
    HMM_TRAINED: "Also after Shah et al., so single lines can differ.",
}
TABLE_3_COMMENTS = {
    CRF_SELECTED: "Ours locates more segment ends exactly. The paper attributes its shifts to "
    "median smoothing, but its code and labels were not available, so we cannot say why ours "
    "differ.",
    CRF_FIXED: "The paper's first choice in every fold. Our labels have two fewer segments.",
    CBS_SEGMENTS: "F falls with each extra breakpoint of Table 2.",
    CBS_CALLS: "Not in the paper. With the same training labels as the others, CBS is competitive.",
    HMM_DEFAULT: "The paper gives no F for default priors.",
    HMM_TRAINED: "As in the paper, it outperforms the CRF where a match must be exact.",
}
TABLE_4_COMMENTS = {
    GROUND_TRUTH: "Our simulated tumours have more segments than theirs.",
    CRF_SELECTED: "Within a tenth of the ground truth, as in the paper.",
    CBS_SEGMENTS: "Too few, as in the paper: short or weak changes fail the permutation test.",
    CBS_CALLS: "Not in the paper. Adjacent segments of equal copy number merge.",
    HMM_TRAINED: "Ours estimates each sample's own levels, and misses fewer than CNA-HMMer did.",
}
TABLE_5_COMMENTS = {
    CRF_SELECTED: "As in the paper, it loses little from the validation group to the test group.",
    CBS_SEGMENTS: "Far better at exact matches than in the paper, whose CBS improves sharply from "
    "extent 0 to 1.",
    CBS_CALLS: "Not in the paper.",
    HMM_TRAINED: "Here it leads at every extent, and in the paper only at 0. It adapts to each "
    "sample's purity, while the CRF has one set of levels for all.",
}


class PaperRow(NamedTuple):
    """One method's row of a table."""

    label: str
    recomputed: Sequence[float]  # one value for each column
    published: Sequence[float]  # likewise; empty if the paper has no such row
    comment: str  # on the difference between the two


class PaperTable(NamedTuple):
    """One table of the paper, which displays itself in a notebook."""

    title: str
    caption: str
    columns: list[str]  # headers of the value columns
    rows: list[PaperRow]

    def format_html(self) -> str:
        """Return the table as HTML, with each published value in brackets below ours.

        No text comes from user input, so none is escaped.
        """
        header = "".join(f"<th>{name}</th>" for name in ["Ours (published)", *self.columns])
        body = "".join(map(_format_row, self.rows))
        table = f"<table><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>"
        return f"<h4>{self.title}</h4><p>{self.caption}</p>{table}"

    def _repr_html_(self) -> str:
        return self.format_html()


def _format_row(row: PaperRow) -> str:
    label = f"{row.label}<br><small>{row.comment}</small>"
    cells = [f"<td style='text-align:left;max-width:28em'>{label}</td>"]
    for index, value in enumerate(row.recomputed):
        number_format = ".3f" if isinstance(value, float) else ","
        text = format(value, number_format)
        if row.published:
            text += f"<br><small>({row.published[index]:{number_format}})</small>"
        cells.append(f"<td>{text}</td>")
    return f"<tr>{''.join(cells)}</tr>"


def compute_coriell_tables(profiles: Sequence[Profile]) -> list[PaperTable]:
    """Recompute the Coriell experiment.

    Args:
        profiles: The 15 labelled Coriell lines, in the paper's order.

    Returns:
        Tables 2 and 3.
    """
    state_count = CORIELL_STATE_COUNT
    profiles = [profile.select_probes(profile.label_mask) for profile in profiles]
    folds = create_folds(profiles)
    test_sets = [fold.test for fold in folds]
    selected_crfs = [_select_crf(fold, state_count) for fold in folds]
    evaluations = _evaluate_methods(folds, test_sets, selected_crfs, state_count)
    fixed_crfs = [PaperCRF(states=state_count).fit(fold.train) for fold in folds]
    evaluations[CRF_FIXED] = _evaluate_models(fixed_crfs, test_sets, state_count)
    default_hmm = create_caller("robust-hmm", states=state_count)
    evaluations[HMM_DEFAULT] = _evaluate_models([default_hmm], [profiles], state_count)

    sample_counts = {label: evaluation.segment_counts for label, evaluation in evaluations.items()}
    sample_counts[GROUND_TRUTH] = count_true_segments(profiles, state_count, join_chromosomes=True)
    segment_counts = {
        label: [*(counts[profile.name] for profile in profiles), sum(counts.values())]
        for label, counts in sample_counts.items()
    }
    f_scores = {label: _compute_f_scores([evaluation]) for label, evaluation in evaluations.items()}
    return [
        PaperTable(
            "Table 2. Segments in each Coriell line",
            "Each line is called by a model that was neither trained nor chosen on it.",
            [*(str(index + 1) for index in range(len(profiles))), "Sum"],
            _build_rows(segment_counts, PUBLISHED_TABLE_2, TABLE_2_COMMENTS),
        ),
        PaperTable(
            "Table 3. F on the Coriell lines, by match extent",
            "The end of the genome always matches, so these are higher than F within chromosomes.",
            [str(tolerance) for tolerance in TOLERANCES],
            _build_rows(f_scores, PUBLISHED_TABLE_3, TABLE_3_COMMENTS),
        ),
    ]


def compute_simulated_tables(group_sizes: tuple[int, int, int] = (50, 50, 400)) -> list[PaperTable]:
    """Recompute the simulation experiment, on crfcnv's simulated tumours.

    Args:
        group_sizes: Numbers of training, validation and test samples.

    Returns:
        Tables 4 and 5.
    """
    state_count = SIMULATION_STATE_COUNT
    profiles = simulate_tumours(sum(group_sizes), SIMULATION_SEED)
    train_end, validate_end, _ = np.cumsum(group_sizes)
    fold = Fold(profiles[:train_end], profiles[train_end:validate_end], profiles[validate_end:])
    crf = _select_crf(fold, state_count)
    groups = (fold.validate, fold.test)
    group_evaluations = [_evaluate_methods([fold], [group], [crf], state_count) for group in groups]

    true_counts = [count_true_segments(group, join_chromosomes=True) for group in groups]
    segment_counts = {GROUND_TRUTH: [sum(counts.values()) for counts in true_counts]}
    f_scores = {}
    for label in group_evaluations[0]:
        evaluations = [by_label[label] for by_label in group_evaluations]
        segment_counts[label] = [
            sum(evaluation.segment_counts.values()) for evaluation in evaluations
        ]
        f_scores[label] = _compute_f_scores(evaluations)
    caption = (
        "Ours are on our own simulation, after Willenbrock & Fridlyand, and the published figures "
        "are on their set: compare the methods' order, not the numbers. Group 1 ({} samples) "
        "trains, group 2 ({}) chooses u and σ², and group 3 ({}) tests."
    ).format(*group_sizes)
    return [
        PaperTable(
            "Table 4. Segments in simulated tumours",
            caption,
            ["Group 2", "Group 3"],
            _build_rows(segment_counts, PUBLISHED_TABLE_4, TABLE_4_COMMENTS),
        ),
        PaperTable(
            "Table 5. F on simulated tumours, by match extent",
            "On our own simulation, with the groups of Table 4.",
            [f"Group {number}: {tolerance}" for number in (2, 3) for tolerance in TOLERANCES],
            _build_rows(f_scores, PUBLISHED_TABLE_5, TABLE_5_COMMENTS),
        ),
    ]


def _select_crf(fold: Fold, state_count: int) -> Caller:
    rows = search_grid(PaperCRF(states=state_count), [fold])
    return select_best_result(result for row in rows for result in row).model


def _evaluate_methods(
    folds: Sequence[Fold],
    test_sets: Sequence[list[Profile]],
    crfs: Sequence[Caller],
    state_count: int,
) -> dict[str, MethodEvaluation]:
    """Evaluate each method, trained on `folds[i]`, on `test_sets[i]`."""

    def train_and_evaluate(method: str) -> MethodEvaluation:
        caller = create_caller(method, states=state_count)
        return _evaluate_models([caller.fit(fold.train) for fold in folds], test_sets, state_count)

    concatenated = [_join_chromosomes(profile) for profiles in test_sets for profile in profiles]
    return {
        CRF_SELECTED: _evaluate_models(crfs, test_sets, state_count),
        CBS_SEGMENTS: _evaluate_models(
            [create_caller("cbs")], [concatenated], state_count, all_breakpoints=True
        ),
        CBS_CALLS: train_and_evaluate("cbs"),
        HMM_TRAINED: train_and_evaluate("robust-hmm"),
    }


def _evaluate_models(
    models: Sequence[Caller],
    test_sets: Sequence[list[Profile]],
    state_count: int,
    all_breakpoints: bool = False,
) -> MethodEvaluation:
    """Evaluate the combined calls of `models[i]` on `test_sets[i]`."""
    calls = [
        sample_calls
        for model, profiles in zip(models, test_sets, strict=True)
        for sample_calls in call_samples(model, profiles)
    ]
    return evaluate_method(
        models[0].name,
        calls,
        state_count=state_count,
        join_chromosomes=True,
        all_breakpoints=all_breakpoints,
    )


def _compute_f_scores(evaluations: Sequence[MethodEvaluation]) -> list[float]:
    return [
        evaluation.score.compute_f_score(tolerance)
        for evaluation in evaluations
        for tolerance in TOLERANCES
    ]


def _join_chromosomes(profile: Profile) -> Profile:
    """Make the genome one chromosome: the paper's CBS reports fewer segments than chromosomes."""
    index = np.arange(len(profile))
    offsets = np.array([0, len(profile)])
    return replace(profile, chromosomes=("1",), offsets=offsets, start=index, end=index + 1)


def _build_rows(
    recomputed: Mapping[str, Sequence[float]],
    published: Mapping[str, Sequence[float]],
    comments: Mapping[str, str],
) -> list[PaperRow]:
    return [
        PaperRow(label, recomputed[label], published.get(label, ()), comment)
        for label, comment in comments.items()
    ]

"""The lesson on the Viterbi, forward and backward recurrences, checked by enumeration."""

from functools import partial
from itertools import pairwise
from typing import Literal, NamedTuple, override

import numpy as np
from bokeh import models

from crfcnv_core.inference import chain
from crfcnv_core.teaching import paths
from crfcnv_core.teaching.paths import EXAMPLE_LOG2, EXAMPLE_MODEL, Recurrence
from crfcnv_dashboard.figures import style
from crfcnv_dashboard.figures.columns import create_source
from crfcnv_dashboard.figures.tables import render_table
from crfcnv_dashboard.learn.lesson import (
    EXPERIMENT_CACHE,
    Lesson,
    create_flexible_card,
    create_row,
    create_slider,
    create_text_pane,
    create_toggle,
)
from crfcnv_dashboard.learn.markup import (
    MARK_COLOUR,
    STATE_COLOURS,
    STATE_NAMES,
    format_number,
    render_state_label,
    render_state_row,
    render_state_swatches,
)
from crfcnv_dashboard.learn.pages import expand_markup
from crfcnv_dashboard.learn.plots import create_flexible_figure, on_cell_click, set_tick_labels
from crfcnv_dashboard.state import Store
from crfcnv_dashboard.views.components import create_card, create_plot_pane

type Mode = Recurrence | Literal["posterior"]

MODES: dict[str, Mode] = {
    "Viterbi": "viterbi",
    "Forward": "forward",
    "Backward": "backward",
    "Posterior": "posterior",
}
PROBE_COUNT = len(EXAMPLE_LOG2)
STATE_COUNT = len(EXAMPLE_MODEL.means)
LISTED_PATH_COUNT = 5
TABLE_HEIGHT, CALCULATION_HEIGHT = 124, 136  # pixels

X_RANGE = (-0.45, PROBE_COUNT - 0.55)
CELL_HALF_WIDTH = 0.31  # in x units
CELL_COLOURS = ("#cfe2f6", "#e6e9ed", "#f9d6d3")  # opaque, so dark text is legible in both themes
EMPTY_CELL_COLOUR = style.TEXT_COLOUR + "0c"


class _Edge(NamedTuple):
    """A highlighted transition from `probe_index` to the next probe."""

    probe_index: int
    from_state: int
    to_state: int
    width: float
    colour: str = style.ACCENT_COLOUR


class _StepView(NamedTuple):
    """Everything that one step displays."""

    cells: np.ndarray  # (probes, states)
    edges: list[_Edge]
    calculation_html: str
    verification_html: str


class TrellisLesson(Lesson):
    """Fills the trellis one cell at a time."""

    def __init__(self, store: Store, key: str) -> None:
        super().__init__(store, key)
        self._mode_toggle = self.register_control("recurrence", create_toggle(MODES))
        self._step_slider = self.register_control(
            "cell", create_slider("Cell", 1, PROBE_COUNT * STATE_COUNT, 8)
        )
        self._transition_pane = create_text_pane(height=TABLE_HEIGHT)
        self._emission_pane = create_text_pane(height=TABLE_HEIGHT)
        self._calculation_pane = create_text_pane(height=CALCULATION_HEIGHT)
        self._verification_pane = create_text_pane(height=CALCULATION_HEIGHT)
        self._edges = create_source("trellis-edges", "x0", "y0", "x1", "y1", "width", "colour")
        self._cells = create_source("trellis-cells", "x", "y", "text", "fill", "line", "width")
        self.build_layout(
            [self._mode_toggle, self._step_slider],
            create_row(
                create_card(self._transition_pane, sizing_mode="fixed", width=270),
                create_card(self._emission_pane),
            ),
            create_flexible_card(create_plot_pane(self._create_trellis_figure())),
            create_row(create_card(self._calculation_pane), create_card(self._verification_pane)),
        )

    @override
    def update(self) -> None:
        mode, step = self._mode_toggle.value, self._step_slider.value
        self.job.run(
            partial(EXPERIMENT_CACHE.get_or_compute, _build_step_view, mode, step), self._show_step
        )

    def _create_trellis_figure(self) -> models.Plot:
        plot = create_flexible_figure(
            "trellis",
            x_range=X_RANGE,
            y_range=(-0.45, STATE_COUNT - 0.55),
            x_axis_label="Probe i",
            y_axis_label="State k",
            min_border_left=70,
        )
        plot.grid.visible = False
        set_tick_labels(plot.xaxis[0], {index: str(index + 1) for index in range(PROBE_COUNT)})
        set_tick_labels(plot.yaxis[0], dict(enumerate(STATE_NAMES)))
        x, y0, y1 = np.indices((PROBE_COUNT - 1, STATE_COUNT, STATE_COUNT)).reshape(3, -1)
        plot.segment(x + CELL_HALF_WIDTH, y0, x + 1 - CELL_HALF_WIDTH, y1, color=style.GRID_COLOUR)
        plot.segment(source=self._edges, line_width="width", color="colour", line_cap="round")
        plot.rect(
            "x",
            "y",
            2 * CELL_HALF_WIDTH,
            0.6,
            source=self._cells,
            border_radius=8,
            fill_color="fill",
            line_color="line",
            line_width="width",
        )
        font = style.get_glyph_text_properties("16px")
        font["text_color"] = style.SURFACE_COLOURS["dark"]
        plot.text(source=self._cells, text_align="center", text_baseline="middle", **font)
        on_cell_click(plot, (STATE_COUNT, PROBE_COUNT), self._select_cell)
        return plot

    def _select_cell(self, state: int, probe_index: int) -> None:
        fill_order = _compute_fill_order(self._mode_toggle.value)
        self._step_slider.value = int(fill_order[probe_index, state])

    def _show_step(self, view: _StepView) -> None:
        mode, step = self._mode_toggle.value, self._step_slider.value
        fill_order = _compute_fill_order(mode).ravel()
        is_current = fill_order == step
        is_filled = (fill_order <= step) | (mode == "posterior")
        probe_indices, states = np.indices((PROBE_COUNT, STATE_COUNT)).reshape(2, -1)
        outlines = np.where(is_filled, np.take(STATE_COLOURS, states), style.GRID_COLOUR)
        self._cells.data = {
            "x": probe_indices,
            "y": states,
            "text": np.where(is_filled, list(map(format_number, view.cells.ravel())), "").tolist(),
            "fill": np.where(is_filled, np.take(CELL_COLOURS, states), EMPTY_CELL_COLOUR).tolist(),
            "line": np.where(is_current, style.ACCENT_COLOUR, outlines).tolist(),
            "width": np.where(is_current, 4, 1),
        }
        self._edges.data = {
            "x0": [edge.probe_index + CELL_HALF_WIDTH for edge in view.edges],
            "y0": [edge.from_state for edge in view.edges],
            "x1": [edge.probe_index + 1 - CELL_HALF_WIDTH for edge in view.edges],
            "y1": [edge.to_state for edge in view.edges],
            "width": [edge.width for edge in view.edges],
            "colour": [edge.colour for edge in view.edges],
        }
        self._transition_pane.object, self._emission_pane.object = _render_model_tables(mode, step)
        self._calculation_pane.object = view.calculation_html
        self._verification_pane.object = view.verification_html


def _render_model_tables(mode: Mode, step: int) -> tuple[str, str]:
    """Return the transition and emission tables, with the entries that the cell uses marked."""
    probe_index, state = _locate_cell(mode, step)
    transitions = np.log(np.vstack([EXAMPLE_MODEL.transition, EXAMPLE_MODEL.start]))
    emissions = EXAMPLE_MODEL.compute_emissions(EXAMPLE_LOG2)[0].T
    transition_mask = np.zeros(transitions.shape, bool)
    emission_mask = np.zeros(emissions.shape, bool)
    if mode == "backward" and probe_index < PROBE_COUNT - 1:
        transition_mask[state] = emission_mask[:, probe_index + 1] = True
    elif mode in {"viterbi", "forward"}:
        transition_mask[slice(STATE_COUNT) if probe_index else STATE_COUNT, state] = True
        emission_mask[state, probe_index] = True

    def render_row(label: str, values: np.ndarray, mask: np.ndarray) -> list[str]:
        cells = zip(map(format_number, values), mask, strict=True)
        return [label, *(f"<mark>{text}</mark>" if is_used else text for text, is_used in cells)]

    states = range(STATE_COUNT)[::-1]
    transition_rows = [
        *(render_row(render_state_label(j), transitions[j], transition_mask[j]) for j in states),
        render_row("start, log π", transitions[-1], transition_mask[-1]),
    ]
    emission_rows = [
        ["value <var>x<sub>i</sub></var>", *map(format_number, EXAMPLE_LOG2)],
        *(render_row(render_state_label(k), emissions[k], emission_mask[k]) for k in states),
    ]
    probe_numbers = map(str, range(1, PROBE_COUNT + 1))
    return (
        expand_markup("<h3>Transitions, log $a_{jk}$</h3>")
        + render_table(["from ↓ to →", *STATE_NAMES], transition_rows),
        expand_markup("<h3>Emissions, log $e_k(x_i)$: highest near each state's usual value</h3>")
        + render_table(["Probe", *probe_numbers], emission_rows),
    )


def _locate_cell(mode: Mode, step: int) -> list[int]:
    """Return the probe index and the state of the cell that `step` fills."""
    return np.argwhere(_compute_fill_order(mode) == step)[0].tolist()


def _compute_fill_order(mode: Mode) -> np.ndarray:
    """Return the (probes, states) step that fills each cell: column by column, from the top."""
    order = np.arange(1, PROBE_COUNT * STATE_COUNT + 1).reshape(PROBE_COUNT, STATE_COUNT)[:, ::-1]
    return order[::-1] if mode == "backward" else order


def _build_step_view(mode: Mode, step: int) -> _StepView:
    probe_index, state = _locate_cell(mode, step)
    if mode == "posterior":
        view = _build_decoding_view(probe_index, state)
    else:
        view = _build_recurrence_view(mode, probe_index, state)
    heading = f"<h3>Probe {probe_index + 1}, {STATE_NAMES[state]}</h3>"
    return view._replace(calculation_html=heading + view.calculation_html)


def _build_recurrence_view(recurrence: Recurrence, probe_index: int, state: int) -> _StepView:
    potentials = paths.build_example_potentials()
    cells = getattr(chain.compute_trellis(potentials), recurrence)
    value = f"<b>{format_number(cells[probe_index, state], 3)}</b>"
    verification = _render_enumeration(recurrence, probe_index, state)
    is_backward, is_last_probe = recurrence == "backward", probe_index == PROBE_COUNT - 1
    if is_backward and is_last_probe:
        calculation = f"<p>Nothing follows the last probe, so the cell is {value}.</p>"
        return _StepView(cells, [], calculation, verification)
    if not is_backward and probe_index == 0:
        calculation = f"<p>The start plus the emission: the cell is {value}.</p>"
        return _StepView(cells, [], calculation, verification)

    terms = paths.compute_recurrence_terms(potentials, recurrence, probe_index, state)
    contributions = np.exp(terms.total - np.logaddexp.reduce(terms.total))
    best_state, conclusion = None, f"Added as probabilities, they make {value}."
    if recurrence == "viterbi":
        best_state, conclusion = int(contributions.argmax()), f"The best is {value}."
        contributions = np.eye(STATE_COUNT)[best_state]
    widths = enumerate(1.5 + 7 * contributions)
    if is_backward:
        edges = [_Edge(probe_index, state, to_state, width) for to_state, width in widths]
    else:
        edges = [_Edge(probe_index - 1, from_state, state, width) for from_state, width in widths]
    if recurrence == "viterbi" and is_last_probe and state == cells[-1].argmax():
        edges += _build_path_edges(chain.decode_viterbi(potentials), 8, style.ACCENT_COLOUR)
        conclusion += " It tops the column: trace it back."

    header = ("To" if is_backward else "From", "its cell", "+ transition", "+ emission", "=")
    table = _render_state_table(header, np.column_stack([*terms, terms.total]), best_state)
    return _StepView(cells, edges, f"{table}<p>{conclusion}</p>", verification)


def _build_decoding_view(probe_index: int, state: int) -> _StepView:
    potentials = paths.build_example_potentials()
    trellis = chain.compute_trellis(potentials)
    log_z, marginals, _ = chain.compute_posterior(potentials)
    viterbi_path, posterior_path = chain.decode_viterbi(potentials), marginals.argmax(1)
    edges = _build_path_edges(viterbi_path, 9, style.ACCENT_COLOUR)
    edges += _build_path_edges(posterior_path, 3.5, MARK_COLOUR)

    all_paths, log_scores = paths.enumerate_paths(potentials)
    probabilities = np.exp(log_scores - log_z)
    cell_probability = probabilities[all_paths[:, probe_index] == state].sum()
    columns = {
        "forward": trellis.forward[probe_index],
        "+ backward": trellis.backward[probe_index],
        "− log P(x)": np.full(STATE_COUNT, -log_z),
        "exp of that": marginals[probe_index],
    }
    table = _render_state_table(("", *columns), np.column_stack(list(columns.values())), state)
    calculation = (
        f"{table}<p>The listed paths through this cell add up to <b>{cell_probability:.2f}</b>.</p>"
    )

    path_names = {
        tuple(viterbi_path): f"<b style='color:{style.ACCENT_COLOUR}'>Viterbi</b>",
        tuple(posterior_path): f"<b style='color:{MARK_COLOUR}'>posterior</b>",
    }
    rows = [
        (render_state_swatches(path), path_names.get(tuple(path), ""), f"{probability:.1%}")
        for path, probability in zip(all_paths[:LISTED_PATH_COUNT], probabilities, strict=False)
    ]
    heading = f"<h3>The most probable of all {len(all_paths):,} paths</h3>"
    return _StepView(marginals, edges, calculation, heading + render_table((), rows))


def _render_state_table(
    header: tuple[str, ...], values: np.ndarray, highlighted_state: int | None
) -> str:
    """Render (states, columns) values with the highest state on top, as in the trellis."""
    rows = [render_state_row(state, values[state]) for state in reversed(range(STATE_COUNT))]
    highlighted_row = None if highlighted_state is None else STATE_COUNT - 1 - highlighted_state
    return render_table(header, rows, highlighted_row)


def _render_enumeration(recurrence: Recurrence, probe_index: int, state: int) -> str:
    value, path_count = paths.compute_cell_by_enumeration(
        paths.build_example_potentials(), recurrence, probe_index, state
    )
    verb = "leave" if recurrence == "backward" else "reach"
    count = "There is 1" if path_count == 1 else f"There are {path_count:,}"
    aggregate = "the best" if recurrence == "viterbi" else "their sum"
    return (
        f"<h3>The check, with no trellis</h3><p>List the paths that {verb} this cell. "
        f"{count}, and {aggregate} is <b>{format_number(value, 3)}</b>.</p>"
        "<small>Each further probe triples that list, but adds only three cells to the trellis. "
        "A chromosome has thousands of probes.</small>"
    )


def _build_path_edges(path: np.ndarray, width: float, colour: str) -> list[_Edge]:
    return [
        _Edge(probe_index, from_state, to_state, width, colour)
        for probe_index, (from_state, to_state) in enumerate(pairwise(path.tolist()))
    ]

"""The lesson on allele fractions: two tumours that log2 ratios cannot tell apart."""

from functools import partial
from typing import override

import numpy as np
import panel as pn
from bokeh import models

from crfcnv_core.calls import Calls
from crfcnv_core.teaching import alleles
from crfcnv_core.teaching.alleles import PROBES_PER_CHROMOSOME, PURITIES
from crfcnv_dashboard.figures.columns import create_source
from crfcnv_dashboard.learn.lesson import (
    EXPERIMENT_CACHE,
    Lesson,
    create_discrete_slider,
    create_flexible_card,
    create_text_pane,
    create_toggle,
)
from crfcnv_dashboard.learn.markup import MARK_COLOUR, STATE_KEY, render_key
from crfcnv_dashboard.learn.plots import POINT_COLOURS, SequenceFigure, create_flexible_figure
from crfcnv_dashboard.state import Store
from crfcnv_dashboard.views.components import create_plot_pane

LOG2_LIMITS = (-1.4, 1.0)
LEFT_BORDER = 60  # pixels
SHOWN_PROBES = slice(PROBES_PER_CHROMOSOME)


class _TumourPanel:
    """One tumour's log2 ratios, allele fractions and calls. Points take their call's colour."""

    def __init__(self, number: int) -> None:
        name = f"alleles-{number}"
        self._sequence = SequenceFigure(name, left_border=LEFT_BORDER)
        self._fractions = create_source(f"{name}-fractions", "x", "y", "colour")
        plot = create_flexible_figure(
            f"{name}-fraction-figure",
            x_range=self._sequence.figure.x_range,
            y_range=models.Range1d(-0.05, 1.05),
            y_axis_label="Allele fraction b",
            min_border_left=LEFT_BORDER,
        )
        plot.xaxis.visible = False
        plot.scatter("x", "y", source=self._fractions, color="colour", line_color=None, size=6)
        ratio_pane, track_pane = self._sequence.panes
        heading = create_text_pane(f"<h3>Tumour {number}</h3>")
        self.card = create_flexible_card(heading, ratio_pane, create_plot_pane(plot), track_pane)

    def show(self, calls: Calls) -> None:
        profile, states = calls.profile, alleles.classify_probes(calls)[SHOWN_PROBES]
        self._sequence.show(profile.log2[SHOWN_PROBES], states, {"Calls": states}, LOG2_LIMITS)
        indices, fractions = alleles.select_heterozygous_snps(profile)
        self._fractions.data = {
            "x": indices + 1,
            "y": fractions,
            "colour": np.take(POINT_COLOURS, states[indices]).tolist(),
        }


class AlleleLesson(Lesson):
    """Calls both tumours with the default method, without and with their allele fractions."""

    def __init__(self, store: Store, key: str) -> None:
        super().__init__(store, key)
        self._signal_toggle = self.register_control(
            "fractions", create_toggle({"log₂ ratios only": False, "Add allele fractions": True})
        )
        options = {f"{purity:.0%}": purity for purity in PURITIES}
        self._purity_slider = self.register_control(
            "purity", create_discrete_slider("Purity ρ", options, 1.0)
        )
        self._panels = [_TumourPanel(1), _TumourPanel(2)]
        colours = {f"called {name}": colour for name, colour in STATE_KEY.items()}
        self.build_layout(
            [self._signal_toggle, self._purity_slider],
            create_text_pane(render_key(colours | {"called LOH": MARK_COLOUR}), margin=5),
            pn.Row(*(panel.card for panel in self._panels), sizing_mode="stretch_both"),
        )

    @override
    def update(self) -> None:
        conditions = self._purity_slider.value, self._signal_toggle.value
        self.job.run(
            partial(EXPERIMENT_CACHE.get_or_compute, _call_tumours, *conditions), self._show_result
        )

    def _show_result(self, tumour_calls: list[Calls]) -> None:
        for panel, calls in zip(self._panels, tumour_calls, strict=True):
            panel.show(calls)


def _call_tumours(purity: float, uses_alleles: bool) -> list[Calls]:
    return [alleles.call_tumour(has_loh, purity, uses_alleles) for has_loh in (False, True)]

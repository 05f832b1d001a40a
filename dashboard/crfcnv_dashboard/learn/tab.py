"""The Learn tab: a menu, and one page of one lesson at a time."""

from functools import partial
from typing import Any

import panel as pn

from crfcnv_dashboard.learn.alleles import AlleleLesson
from crfcnv_dashboard.learn.casino import CasinoLesson
from crfcnv_dashboard.learn.depth import DepthLesson
from crfcnv_dashboard.learn.hyperparameters import HyperparameterLesson
from crfcnv_dashboard.learn.lesson import Lesson, create_toggle
from crfcnv_dashboard.learn.rewriting import RewritingLesson
from crfcnv_dashboard.learn.robustness import RobustnessLesson
from crfcnv_dashboard.learn.thresholds import ThresholdLesson
from crfcnv_dashboard.learn.trellis import TrellisLesson
from crfcnv_dashboard.state import Store
from crfcnv_dashboard.views.components import WRAPPING_STYLES
from crfcnv_dashboard.views.controls import create_button

# The menu label and the class of each lesson, by its value of `lesson=` in the URL.
LESSONS: dict[str, tuple[str, type[Lesson]]] = {
    "problem": ("The problem", ThresholdLesson),
    "casino": ("The casino", CasinoLesson),
    "trellis": ("The trellis", TrellisLesson),
    "hmm-to-crf": ("HMM to CRF", RewritingLesson),
    "knobs": ("Tuning", HyperparameterLesson),
    "break": ("Robustness", RobustnessLesson),
    "depth": ("Read depth", DepthLesson),
    "alleles": ("Alleles", AlleleLesson),
}


class LearnTab(pn.viewable.Viewer):
    """Builds each lesson when it is first opened, and then keeps it with its state."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self._lessons: dict[str, Lesson] = {}
        options = {
            f"{number}. {label}": key for number, (key, (label, _)) in enumerate(LESSONS.items(), 1)
        }
        self._menu = create_toggle(options)
        self._menu.styles = {"flex": "0 1 auto"}
        self._menu.param.watch(lambda event: store.param.update(lesson=event.new), "value")
        self._previous_button = create_button("Previous", partial(self._turn_page, -1), margin=5)
        self._next_button = create_button(
            "Next", partial(self._turn_page, 1), margin=5, variant="contained"
        )
        self._container = pn.Column(sizing_mode="stretch_width")
        store.subscribe(self._show_lesson, "lesson", tab="Learn")

    def __panel__(self) -> pn.Column:
        navigation = pn.Row(
            self._previous_button,
            self._next_button,
            self._menu,
            sizing_mode="stretch_width",
            styles=WRAPPING_STYLES,
        )
        return pn.Column(navigation, self._container, sizing_mode="stretch_width")

    def _get_lesson(self, key: str) -> Lesson:
        if key not in self._lessons:
            _, lesson_type = LESSONS[key]
            self._lessons[key] = lesson = lesson_type(self._store, key)
            lesson.page_toggle.param.watch(self._update_buttons, "value")
        return self._lessons[key]

    def _show_lesson(self) -> None:
        key = self._store.lesson if self._store.lesson in LESSONS else next(iter(LESSONS))
        self._menu.value = key
        self._container.objects = [self._get_lesson(key).layout]
        self._update_buttons()

    def _update_buttons(self, *events: Any) -> None:
        first_key, *_, last_key = LESSONS
        lesson = self._get_lesson(self._menu.value)
        position = self._menu.value, lesson.page_toggle.value
        self._previous_button.disabled = position == (first_key, 1)
        self._next_button.disabled = position == (last_key, len(lesson.pages))

    def _turn_page(self, step: int) -> None:
        """Open the next page (`step` 1) or the previous one (-1), in whichever lesson it is."""
        keys, lesson = list(LESSONS), self._get_lesson(self._menu.value)
        lesson_index = keys.index(self._menu.value) + step
        if 1 <= lesson.page_toggle.value + step <= len(lesson.pages):
            lesson.page_toggle.value += step
        elif 0 <= lesson_index < len(keys):
            self._menu.value = keys[lesson_index]
            lesson = self._get_lesson(self._menu.value)
            lesson.page_toggle.value = 1 if step > 0 else len(lesson.pages)

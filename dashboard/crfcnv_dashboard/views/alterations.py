"""A bar that shows everything that alters the calls, each with a button that resets it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import param
from panel.custom import JSComponent

from crfcnv_core.project.alterations import Alteration, list_alterations
from crfcnv_core.project.sample_list import DEFAULT_OPTIONS, get_changed_options
from crfcnv_dashboard.loading import Loader
from crfcnv_dashboard.messages import OPTION_TITLES, describe_option
from crfcnv_dashboard.state import Store


class AlterationsBar(JSComponent):
    """The component that alterations.js renders. It takes no room while nothing is altered."""

    descriptions = param.List(doc="The text of each alteration.")

    _esm = Path(__file__).with_suffix(".js").read_text()
    _stylesheets = [Path(__file__).with_suffix(".css").read_text()]  # noqa: RUF012

    def __init__(self, store: Store, loader: Loader) -> None:
        super().__init__(sizing_mode="stretch_width", margin=0, styles={"flex": "none"})
        self._store = store
        self._loader = loader
        self._resets: dict[str, Callable[[], None]] = {}  # by description
        dependencies = ("dataset", "curation", "settings", "runs", "sample", "tab", "recovery")
        store.subscribe(self._show_alterations, *dependencies, "state_count", "preferred_method")

    def _show_alterations(self) -> None:
        store = self._store
        self._resets = {}
        if store.tab != "Learn" and not store.recovery:
            for alteration in list_alterations(store.get_project(), store.sample):
                self._resets[alteration.description] = partial(self._reset_alteration, alteration)
            self._add_read_options()
        self.descriptions = list(self._resets)

    def _add_read_options(self) -> None:
        store = self._store
        for sample in store.dataset.samples:
            if sample.name == store.sample and sample.file:
                reread = partial(self._loader.update_read_option, store.project_key, [sample.name])
                for option, value in get_changed_options(sample.options).items():
                    if option in OPTION_TITLES:
                        reset = partial(reread, option, getattr(DEFAULT_OPTIONS, option))
                        self._resets[describe_option(option, value)] = reset

    def _reset_alteration(self, alteration: Alteration) -> None:
        self._store.set_project(alteration.reset(self._store.get_project()))

    def _handle_msg(self, description: Any) -> None:
        if reset := self._resets.get(str(description)):
            reset()

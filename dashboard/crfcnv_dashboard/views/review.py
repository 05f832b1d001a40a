"""Controls that accept, reject, move and comment on the selected call, and their shortcuts."""

from pathlib import Path
from typing import Any

import param
from panel.custom import JSComponent

from crfcnv_core.diagnostics import InputError
from crfcnv_core.genome.regions import parse_region
from crfcnv_core.project.reviews import Review, find_best_overlap, find_review, list_call_regions
from crfcnv_dashboard.state import Store

MAX_COMMENT_LENGTH = 1000  # characters; keeps a table's row and the tab's snapshot small
# The offsets of the start and of the end, in probes, by action.
MOVES = {"start-left": (-1, 0), "start-right": (1, 0), "end-left": (0, -1), "end-right": (0, 1)}


class ReviewControls(JSComponent):
    """The component that review.js renders. It is hidden unless the selection is a call.

    The fields are its own, so that a shortcut focuses one before the next key arrives.
    """

    call = param.Dict(doc="The region, decision and comment of the selected call, or None.")
    is_active = param.Boolean(doc="Whether the shortcuts apply.")
    max_comment_length = param.Integer(MAX_COMMENT_LENGTH)

    _esm = Path(__file__).with_suffix(".js").read_text()
    _stylesheets = [Path(__file__).with_suffix(".css").read_text()]  # noqa: RUF012

    def __init__(self, store: Store) -> None:
        super().__init__(sizing_mode="stretch_width", margin=0)
        self._store = store
        dependencies = ("selection", "curation", "visible_calls", "preferred_method")
        store.subscribe(self._show_review, *dependencies, tab="Explore")
        store.subscribe(self._update_activity, "tab", "is_export_open", "recovery")

    def _update_activity(self) -> None:
        store = self._store
        self.is_active = store.tab == "Explore" and not (store.is_export_open or store.recovery)

    def _find_selected_review(self) -> Review | None:
        store = self._store
        if store.selection is None:
            return None
        calls = store.visible_calls.get(store.primary_method)
        reviews = store.curation.get_reviews(store.sample, store.primary_method)
        return find_review(reviews, calls, store.selection)

    def _show_review(self) -> None:
        review = self._find_selected_review()
        self.call = review and {
            "region": str(review.region),
            "decision": review.decision,
            "comment": review.comment,
        }

    def _handle_msg(self, message: Any) -> None:
        store, action, text = self._store, message["action"], str(message.get("text", ""))
        if action == "undo":
            store.undo_edit()
        elif action in ("previous", "next"):
            self._select_adjacent_call(1 if action == "next" else -1)
        elif review := self._find_selected_review():
            try:
                edited, verb = self._edit_review(review, action, text)
            except InputError as error:
                store.show_notification(error.diagnostic)
                return
            if edited != review:
                description = f"{verb} the call at {review.region} in {review.sample}"
                if edited.region != review.region:
                    description += f" to {edited.region}"
                store.edit_curation(store.curation.replace_review(review, edited), description)
                store.selection = edited.region

    def _edit_review(self, review: Review, action: str, text: str) -> tuple[Review, str]:
        """Return the edited review, and a verb for the history."""
        profile = self._store.profile
        if action == "comment":
            return review._replace(comment=text.strip()[:MAX_COMMENT_LENGTH]), "Commented on"
        if action == review.decision:
            return review._replace(decision=""), "Withdrew the decision on"
        if action == "accepted":
            return review._replace(decision="accepted"), "Accepted"
        if action == "rejected":
            return review._replace(decision="rejected"), "Rejected"
        if review.decision == "rejected":
            raise InputError("A rejected call cannot be moved: withdraw the rejection first.")
        if action == "region":
            return review.move_to(profile, parse_region(text, profile)[0]), "Moved"
        return review.move_ends(profile, *MOVES[action]), "Moved"

    def _select_adjacent_call(self, offset: int) -> None:
        """Step through the calls in genome order, wrapping around."""
        store = self._store
        calls = store.visible_calls.get(store.primary_method)
        if not calls or not (regions := list(list_call_regions(calls))):
            return
        index = find_best_overlap(regions, store.selection)
        next_index = min(offset, 0) if index is None else (index + offset) % len(regions)
        store.select_region(regions[next_index])

"""Widgets, and their two-way binding to the Store."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Unpack

import panel as pn
import panel_material_ui as pmui
import param
from msgspec import inspect

from crfcnv_core.caller import Setting
from crfcnv_core.io.source import Upload
from crfcnv_core.methods import METHODS
from crfcnv_dashboard.panel_workarounds import UploadHooksMixin
from crfcnv_dashboard.permalinks import CONTROL_PREFIX, format_value, report_invalid_items
from crfcnv_dashboard.state import Store
from crfcnv_dashboard.views.components import LayoutOptions, create_note

# Uploads are held in memory, so their size is limited. Both values were set by hand.
MAX_UPLOAD_BYTES = 250 * 10**6  # for all the files of one upload
MAX_DECOMPRESSED_BYTES = 3 * MAX_UPLOAD_BYTES  # for each file

FIELD_OPTIONS = {"size": "small", "sizing_mode": "stretch_width", "margin": (12, 0, 2, 0)}
COMPACT_FIELD_SX = {
    "& .MuiInputBase-input": {"py": "5px !important"},
    "& .MuiInputLabel-root:not(.MuiInputLabel-shrink)": {"top": -4},
}
BUTTON_SX = {"py": "3px !important", "px": 1.25, "whiteSpace": "nowrap"}
ICON_ONLY_SX = {"minWidth": 32, "fontSize": "0 !important", "& .MuiButton-startIcon": {"m": 0}}


class ButtonOptions(LayoutOptions, total=False):
    """Parameters of a `pmui.Button` that override BUTTON_DEFAULTS."""

    description: str
    icon: str
    icon_size: str
    sx: dict[str, Any]
    variant: str


BUTTON_DEFAULTS = {
    "size": "small",
    "variant": "outlined",
    "margin": (4, 6, 4, 0),
    "align": "center",
    "icon_size": "18px",
    "sx": BUTTON_SX,
}


def bind_widget(
    store: Store,
    widget: pn.widgets.Widget,
    get_value: Callable[[], Any],
    set_value: Callable[[Any], object],
    dependencies: Sequence[str],
) -> None:
    """Keep the value of `widget` in step with `store`.

    Args:
        store: The session's state.
        widget: Any widget with a `value` param.
        get_value: Returns the value to display.
        set_value: Applies the user's input. If it rejects the input, the widget reverts.
        dependencies: The Store params on which `get_value` depends.
    """
    is_updating = False

    def update_widget() -> None:
        nonlocal is_updating
        is_updating = True
        widget.value = get_value()
        is_updating = False

    def handle_input(event: Any) -> None:
        if store.dataset.profiles and not is_updating:
            set_value(event.new)
            update_widget()

    store.subscribe(update_widget, *dependencies)
    widget.param.watch(handle_input, "value")


def bind_parameter(store: Store, widget: pn.widgets.Widget, name: str) -> None:
    """Keep the value of `widget` equal to the Store param `name`."""
    bind_widget(store, widget, partial(getattr, store, name), partial(setattr, store, name), [name])


def link_widget(store: Store, key: str, widget: pn.widgets.Widget) -> None:
    """Keep the value of `widget` in copied links, whenever it differs from its present value.

    Args:
        store: The session's state. A value from its link is applied immediately.
        key: Unique name, such as "compare.rule". Users keep links, so it must never change.
        widget: A slider, select, button group, switch or text input.
    """
    default_value = widget.value

    def update_widget() -> None:
        if key not in store.controls:
            return
        try:
            widget.value = _parse_widget_value(widget, store.controls[key])
        except ValueError, KeyError:
            report_invalid_items(store, {CONTROL_PREFIX + key: store.controls[key]})
            update_store()

    def update_store(*events: Any) -> None:
        controls = {name: text for name, text in store.controls.items() if name != key}
        if widget.value not in {default_value, None}:
            controls[key] = format_value(widget.value)
        store.controls = controls

    store.subscribe(update_widget, "controls")
    widget.param.watch(update_store, "value")


def _parse_widget_value(widget: pn.widgets.Widget, text: str) -> Any:
    """Raise ValueError or KeyError unless `widget` can show the value that `text` encodes."""
    if hasattr(widget, "options"):
        options = widget.options
        values = options.values() if isinstance(options, dict) else options
        return {format_value(value): value for value in values}[text]
    if isinstance(widget.value, bool):
        return {"true": True, "false": False}[text]
    if isinstance(widget.value, str):
        return text
    number = int(text) if isinstance(widget.param.value, param.Integer) else float(text)
    if not widget.start <= number <= widget.end:
        raise ValueError(f"the value must be from {widget.start} to {widget.end}, not {number}")
    return number


def set_options(select: pmui.Select, options: dict[str, str]) -> None:
    """Replace the options of `select`. If its value is not among them, select the first."""
    values = list(options.values())
    value = select.value if select.value in values else next(iter(values), None)
    select.param.update(options=options, value=value)


def create_setting_widget(
    store: Store,
    setting: Setting,
    get_value: Callable[[], Any],
    set_value: Callable[[Any], object],
    dependencies: Sequence[str],
    is_percentage: bool = False,
) -> pn.widgets.Widget:
    """Return a switch, select or text input for a method's `setting`, bound as in `bind_widget`.

    A number is entered as text, which the method validates. Empty text means the default. With
    `is_percentage`, a fraction is shown as "60%", and is read from "60%", "60" or "0.6".
    """

    def get_text() -> str:
        value = get_value()
        if value is None:
            return ""
        return f"{100 * value:.4g}%" if is_percentage else f"{value:.4g}"

    def set_from_text(text: str) -> None:
        set_value(_parse_number(text, is_percentage) if text.strip() else setting.default)

    options = FIELD_OPTIONS | {"label": setting.title}
    if isinstance(setting.type, inspect.BoolType):
        widget = pmui.Switch(**options)
        bind_widget(store, widget, get_value, set_value, dependencies)
    elif isinstance(setting.type, inspect.LiteralType):
        widget = pmui.Select(options=list(setting.type.values), **options)
        bind_widget(store, widget, get_value, set_value, dependencies)
    else:
        widget = pmui.TextInput(placeholder="auto", **options)
        bind_widget(store, widget, get_text, set_from_text, dependencies)
    return widget


def _parse_number(text: str, is_percentage: bool) -> float | str:
    """Return `text` unchanged if it is not a number, so that the method's error can quote it."""
    digits = text.replace("−", "-").strip()
    has_percent_sign = is_percentage and digits.endswith("%")
    try:
        number = float(digits.removesuffix("%") if has_percent_sign else digits)
    except ValueError:
        return text
    return number / 100 if has_percent_sign or (is_percentage and number > 1) else number


def add_help_text(widget: Any, text: str) -> pn.Column:
    """Return a column with `text` under `widget`."""
    return pn.Column(widget, create_note(text), margin=0, sizing_mode="stretch_width")


def create_button(
    label: str, on_click: Callable[[], object], **options: Unpack[ButtonOptions]
) -> pmui.Button:
    """Return a small button that calls `on_click` without arguments."""
    params = BUTTON_DEFAULTS | options
    return pmui.Button(label=label, on_click=lambda event: on_click(), **params)


def create_icon_button(icon: str, label: str, on_click: Callable[[], object]) -> pmui.Button:
    """Return a button that shows only a Material `icon`; `label` is its accessible name."""
    return create_button(
        label, on_click, icon=icon, icon_size="22px", variant="text", sx=ICON_ONLY_SX, margin=0
    )


def create_method_select(store: Store) -> pmui.Select:
    """Return a select for the primary method, whose options are the enabled methods."""
    select = pmui.Select(
        label="Method", size="small", width=170, margin=(6, 6, 0, 0), sx=COMPACT_FIELD_SX
    )

    def update_options_and_get_method() -> str:
        select.options = {METHODS[method].title: method for method in store.runs}
        return store.primary_method

    set_method = partial(setattr, store, "preferred_method")
    dependencies = ["runs", "preferred_method"]
    bind_widget(store, select, update_options_and_get_method, set_method, dependencies)
    return select


def create_collapsible(title: str, build_children: Callable[[], list[Any]]) -> pn.Column:
    """Return a collapsed section that calls `build_children` when it is first expanded."""
    body = pn.Column(visible=False, margin=(0, 0, 10, 0), sizing_mode="stretch_width")

    def toggle_body() -> None:
        body.param.update(objects=body.objects or build_children(), visible=not body.visible)
        button.icon = "expand_more" if body.visible else "chevron_right"

    sx = {"justifyContent": "start", "color": "text.primary", "py": "3px !important", "px": 0.5}
    button = create_button(
        title, toggle_body, icon="chevron_right", variant="text", align="start", margin=0, sx=sx
    )
    return pn.Column(button, body, sizing_mode="stretch_width")


def create_tab_menu(store: Store, name: str, titles: Sequence[str], height: int) -> pmui.TabMenu:
    """Return a row of tabs that is bound to a Store param.

    Args:
        store: The session's state.
        name: The param, whose value is the title of the active tab.
        titles: The title of each tab.
        height: In pixels.
    """
    tab_sx = {
        "minHeight": height,
        "minWidth": 0,
        "px": 1.5,
        "py": 0,
        "&.Mui-selected": {"boxShadow": "inset 0 -2px"},
        "@media (max-width: 1399px)": {"px": 1},  # keeps Explore's panels on one line
        "@media (max-width: 1080px)": {"px": 0.8, "fontSize": 13},
    }
    sx = {
        "minHeight": height,
        "& .MuiTab-root": tab_sx,
        "& [role=tablist]": {"flexWrap": "wrap"},
        "& .MuiTabs-indicator": {"display": "none"},  # it cannot follow a tab to a second line
    }
    menu = pmui.TabMenu(items=list(titles), active=0, margin=0, sx=sx)

    def update_menu() -> None:
        menu.active = titles.index(getattr(store, name))

    store.subscribe(update_menu, name)
    menu.param.watch(lambda event: setattr(store, name, titles[event.new]), "active")
    return menu


class FilePicker(UploadHooksMixin, pmui.FileInput):
    """An upload button, for which the server enforces MAX_UPLOAD_BYTES.

    Args:
        store: The session's state, for notifications.
        label: The text of the button.
        on_upload: Receives an Upload, or a list of them if `multiple` is set.
        multiple: Whether the user can choose several files.
        **options: The button's appearance.
    """

    def __init__(
        self,
        store: Store,
        label: str,
        on_upload: Callable[..., object],
        multiple: bool = False,
        **options: Unpack[ButtonOptions],
    ) -> None:
        params = BUTTON_DEFAULTS | {"icon": "upload"} | options
        super().__init__(
            MAX_UPLOAD_BYTES, label=label, uploaded_label=label, multiple=multiple, **params
        )
        self._store = store
        self._on_upload = on_upload

    def receive_files(self, files: list[tuple[str, bytes]]) -> None:
        """Pass the (name, content) pairs to `on_upload`, as Uploads."""
        uploads = [Upload(name, content, MAX_DECOMPRESSED_BYTES) for name, content in files]
        if uploads:
            self._on_upload(uploads if self.multiple else uploads[0])
        else:
            self._store.show_notification("The uploaded file is empty.")

    def reject_upload(self, file_name: str) -> None:
        """Notify the user that `file_name` exceeded the limit."""
        self._store.show_notification(
            f"{file_name}: the upload exceeds the limit of {MAX_UPLOAD_BYTES / 1e6:g} MB; "
            "compress the file, or pass its path to `crfcnv serve`."
        )

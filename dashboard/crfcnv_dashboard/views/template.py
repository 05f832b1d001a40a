"""The page template and its theme."""

from typing import Any

import panel_material_ui as pmui

from crfcnv_dashboard.figures import style
from crfcnv_dashboard.panel_workarounds import PageWorkaroundsMixin

PRIMARY_COLOURS = {"light": "#0b7a7c", "dark": "#45c4c0"}
THEME = {
    mode: {
        "palette": {
            "primary": {"main": primary_colour},
            "background": {
                "paper": style.SURFACE_COLOURS[mode],
                "default": style.BACKGROUND_COLOURS[mode],
            },
        },
        "typography": {"fontSize": 12.5, "button": {"textTransform": "none", "fontSize": "14px"}},
        "components": {"MuiButton": {"styleOverrides": {"root": {"fontSize": 13}}}},
        "shape": {"borderRadius": 7},
    }
    for mode, primary_colour in PRIMARY_COLOURS.items()
}
NOTIFICATION_HEIGHT = "var(--notification-height, 0px)"  # set by panel_workarounds.js
NARROW_BREAKPOINTS = ("xs", "sm")  # below 900 pixels, where the sidebar starts closed
PAGE_SX = {
    # With these two values, pmui does not recolour the widgets in the header.
    ".MuiAppBar-root": {"bgcolor": "primary.contrastText", "color": "primary.main"},
    "& .header.header": {
        "background": "var(--mui-palette-background-paper)",
        "boxShadow": f"0 1px {style.GRID_COLOUR}",
    },
    "& .title.title": {"color": "primary.main", "fontSize": 21, "fontWeight": 700},
    "& .MuiToolbar-root": {"minHeight": "52px !important"},
    "& .main": {"backgroundColor": "background.default"},
    # Notifications cover nothing: the sidebar, or else the main area, ends above them.
    "& .sidebar.sidebar": {"height": f"calc(100% - {NOTIFICATION_HEIGHT})"},
    '&:has([aria-label="Open drawer"]) .main': {"paddingBottom": NOTIFICATION_HEIGHT},
    # The header has two rows in a narrow window, and no title on a phone.
    "@media (max-width: 899px)": {"& .MuiToolbar-root": {"minHeight": "96px !important"}},
    "@media (max-width: 599px)": {"& .title.title": {"display": "none"}},
}


class PageTemplate(PageWorkaroundsMixin, pmui.Page):
    """A themed page, with one view in each of `header`, `sidebar` and `main`."""

    def __init__(self, header: Any, sidebar: Any, main: Any) -> None:
        super().__init__(
            title="crfcnv",
            header=[header],
            sidebar=[sidebar],
            main=[main],
            sidebar_width=276,
            sidebar_resizable=False,
            busy_indicator=None,
            theme_config=THEME,
            sx=PAGE_SX,
        )
        self._is_sidebar_relevant = True
        self.param.watch(self._update_sidebar, "breakpoint")

    def set_sidebar_relevant(self, is_relevant: bool) -> None:
        """Close the sidebar on a tab that it does not affect, and reopen it on leaving that tab."""
        if is_relevant != self._is_sidebar_relevant:
            self._is_sidebar_relevant = is_relevant
            self._update_sidebar()

    def _update_sidebar(self, *events: Any) -> None:
        self.sidebar_open = self._is_sidebar_relevant and self.breakpoint not in NARROW_BREAKPOINTS

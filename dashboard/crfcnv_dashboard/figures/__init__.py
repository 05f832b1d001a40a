"""Bokeh figures and HTML tables, shared by the dashboard, the report and the notebooks."""

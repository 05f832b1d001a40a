"""The user interface: the dashboard, its figures and lessons, and the HTML report."""

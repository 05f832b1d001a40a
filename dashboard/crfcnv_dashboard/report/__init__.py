"""Self-contained HTML files that need no server: the report, and plots for notebooks."""

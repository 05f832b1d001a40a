"""Entry point for `panel serve dashboard --address 127.0.0.1`."""

from crfcnv_dashboard.app import create

create().servable(title="crfcnv")

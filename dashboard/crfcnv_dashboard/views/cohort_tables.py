"""The Cohort tab's tables: the recurrent regions, and the carriers of one region."""

from collections.abc import Callable

import numpy as np

from crfcnv_core.annotation.tables import Columns
from crfcnv_core.cohort.analysis import CohortAnalysis
from crfcnv_core.genome.regions import Region
from crfcnv_dashboard.views.table import TablePanel, create_number_column, create_text_column

MAX_LISTED_GENES = 4  # in one cell; set by eye


class RegionTable(TablePanel):
    """Lists recurrent regions. `on_select` receives the index of the chosen one."""

    def __init__(self, on_select: Callable[[int], object]) -> None:
        super().__init__(self._select_row, "region")
        self._on_select = on_select

    def clear(self, message: str) -> None:
        """Show only `message`."""
        self.table.selected_row = -1
        self.show_columns([], message)

    def show_regions(self, analysis: CohortAnalysis) -> None:
        """List the regions of `analysis`."""
        regions = analysis.regions
        names = [
            bands or item.region
            for item, bands in zip(regions, analysis.region_cytobands, strict=True)
        ]
        columns = [
            create_text_column("Region", names),
            create_text_column("Change", (f"{item.scale} {item.direction}" for item in regions)),
            create_number_column("Samples (%)", [100 * item.frequency for item in regions]),
            create_number_column("q-value", [item.q_value for item in regions], 4),
        ]
        if any(analysis.region_genes):
            columns.append(create_text_column("Genes", map(_format_genes, analysis.region_genes)))
        summary = f"Recurrent regions at q ≤ {analysis.max_q_value:g}: {len(regions) or 'none'}"
        self.show_columns(columns if regions else [], summary)

    def _select_row(self, index: int) -> None:
        self.table.selected_row = index
        self._on_select(index)


class CarrierTable(TablePanel):
    """Lists the calls in a region. `on_select` receives the sample and span of the chosen one."""

    def __init__(self, on_select: Callable[[str, Region], object]) -> None:
        super().__init__(self._select_row, "carrier")
        self._on_select = on_select
        self._calls: list[tuple[str, Region]] = []

    def clear(self) -> None:
        """Show no region."""
        self.show_columns([], "Choose a region to list its carriers.")

    def show_carriers(
        self, analysis: CohortAnalysis, region: Region, direction: str | None = None
    ) -> None:
        """List the gains and losses that overlap `region`, or those of one `direction`."""
        carriers = analysis.build_carrier_columns(region, direction)
        spans = _list_spans(carriers)
        self._calls = list(zip(carriers["sample"], spans, strict=True))
        columns = [
            create_text_column("Sample", carriers["sample"]),
            create_text_column("Change", carriers["direction"]),
            create_number_column("Size (Mb)", [(span.end - span.start) / 1e6 for span in spans], 3),
        ]
        for title, name, decimals in (("Copies", "copy_number", 0), ("log₂", "log2", 2)):
            if np.isfinite(carriers[name]).any():
                columns.append(create_number_column(title, carriers[name], decimals))
        counts = f"{len(set(carriers['sample'])):,} of {len(analysis.segments.sample_names):,}"
        self.table.selected_row = -1
        self.show_columns(columns if spans else [], f"Carriers at {region}: {counts} samples")

    def _select_row(self, index: int) -> None:
        self.table.selected_row = index
        self._on_select(*self._calls[index])


def _list_spans(carriers: Columns) -> list[Region]:
    columns = (carriers["chromosome"], (carriers["start"] - 1).tolist(), carriers["end"].tolist())
    return list(map(Region, *columns, strict=True))


def _format_genes(names: list[str]) -> str:
    omitted_count = len(names) - MAX_LISTED_GENES
    return ", ".join(names[:MAX_LISTED_GENES]) + f" and {omitted_count} more" * (omitted_count > 0)

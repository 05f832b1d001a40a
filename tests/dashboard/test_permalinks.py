from urllib.parse import parse_qsl

import panel_material_ui as pmui
import pytest
from bokeh.document import Document
from crfcnv_dashboard.permalinks import apply_query, build_command, build_query
from crfcnv_dashboard.state import Store
from crfcnv_dashboard.views.controls import link_widget

from crfcnv_core.methods import create_caller
from crfcnv_core.project.curation import Override
from crfcnv_core.project.loading import load_builtin_dataset
from crfcnv_core.project.project import Project
from crfcnv_core.project.run import Run

# Every type of key that version 0.1 writes, each with a value that is not the default.
RELEASED_QUERY = (
    "dataset=coriell-pair&sample=GM13330&region=4:150,000,001-180,000,000&tab=Compare"
    "&panel=Labels&lesson=depth&crf=paper-crf&lead=hmm&scheme=rotation&build=hg19&measure=F"
    "&states=5&extent=1&fold=2&methods=crf,hmm&crf.u=3&sample.purity=0.5"
)


def test_released_link_round_trips():
    query = dict(parse_qsl(RELEASED_QUERY))
    store = Store()
    store.open_project(Project.from_dataset(load_builtin_dataset("coriell-pair")))
    apply_query(store, query)
    assert (store.primary_method, store.state_count, store.tolerance) == ("hmm", 5, 1)
    assert store.fold_number == 2
    assert build_query(store) == query


@pytest.mark.parametrize(
    ("widget_type", "options", "text", "expected", "invalid_text"),
    [
        (pmui.IntSlider, {"start": 1, "end": 9, "value": 1}, "7", 7, "10"),
        (pmui.FloatSlider, {"start": 0, "end": 1, "value": 0}, "0.25", 0.25, "nan"),
        (pmui.DiscreteSlider, {"options": {"a": 0.5, "b": 2.0}, "value": 0.5}, "2.0", 2.0, "1"),
        (pmui.RadioButtonGroup, {"options": ["a", "b"], "value": "a"}, "b", "b", "c"),
        (pmui.Switch, {}, "true", True, "yes"),
    ],
)
def test_linked_widget_takes_only_values_that_it_can_show(
    widget_type, options, text, expected, invalid_text
):
    store = Store()
    store.document = Document()
    store.open_project(Project.from_dataset(load_builtin_dataset("coriell-pair")))
    apply_query(store, {"view.a.valid": text, "view.a.invalid": invalid_text})
    valid, invalid = widget_type(**options), widget_type(**options)
    default_value = invalid.value
    link_widget(store, "a.valid", valid)
    link_widget(store, "a.invalid", invalid)
    assert (valid.value, invalid.value) == (expected, default_value)
    valid.value, invalid.value = default_value, expected
    query = build_query(store)
    assert {key: query[key] for key in query if key.startswith("view.")} == {"view.a.invalid": text}


def test_command_sets_the_overrides_that_the_model_file_omits():
    dataset = load_builtin_dataset("simulated")
    profile = dataset.profiles[0]
    run = Run(dataset, create_caller("crf"), overrides=(Override(profile.name, "centre", 0.25),))
    assert build_command(run, profile, "1").endswith("--model model.json --set centre=0.25")

import inspect
from typing import get_type_hints

import crfcnv
import numpy as np
import pandas as pd
import pytest
from crfcnv.settings import Settings
from crfcnv_dashboard.report.viewer import build_track_data

from crfcnv_core.methods import get_caller_type
from crfcnv_core.simulate.tumours import simulate_tumours

VALUES = np.random.default_rng(0).normal(np.repeat([0, -1, 0], [300, 50, 250]), 0.1)


def test_arrays_frames_and_files_give_the_same_calls(tmp_path):
    frame = pd.DataFrame({"chromosome": "1", "position": np.arange(600) + 1, "log2": VALUES})
    frame.to_csv(tmp_path / "sample.csv", index=False)
    for data in (VALUES, VALUES.tolist(), frame.log2, frame, tmp_path / "sample.csv"):
        variants = crfcnv.call(data).variants()
        assert variants[["start", "end", "copy_number"]].to_numpy().tolist() == [[301, 350, 1]]


def test_output_cannot_overwrite_input(tmp_path):
    path = tmp_path / "cohort.tsv"
    crfcnv.simulate(1).write(path)
    samples = crfcnv.read(path)
    for write in (samples[:1].write, crfcnv.call(samples, "hmm").write):
        with pytest.raises(crfcnv.InputError, match="also an input"):
            write(path)


def test_saved_model_gives_identical_calls(tmp_path):
    samples = crfcnv.simulate(4)
    model = crfcnv.train(samples[:3], "paper-crf", u=1, sigma2=10)
    crfcnv.save_model(model, tmp_path / "model.json")
    result = crfcnv.call(samples["S04"], model=tmp_path / "model.json")
    assert result.table().equals(crfcnv.call(samples[3], model=model).table())
    assert result.score()["F"] > 0.7
    with pytest.raises(crfcnv.InputError, match=r"trained with u = 1; .* u = 3"):
        crfcnv.call(samples, model=model, u=3)


@pytest.mark.parametrize(
    ("scheme", "fold_count", "test_count"), [("rotation", 3, 3), ("split", 1, 1)]
)
def test_cross_validation_tests_best_model_of_each_fold(scheme, fold_count, test_count):
    result = crfcnv.cross_validate(crfcnv.simulate(3, chromosomes=8), scheme=scheme, states=3, u=1)
    assert (len(result.table()), len(result.test)) == (31 * fold_count, test_count)
    assert result.chosen().mae.tolist() == result.table().groupby("run").mae.min().tolist()
    assert "<iframe" in result._repr_html_()


def test_sample_names_are_html_escaped():
    samples = crfcnv.read(crfcnv.Profile.from_arrays(VALUES, name="<img src=x>"))
    for html in (samples._repr_html_(), crfcnv.call(samples)._repr_html_()):
        assert "<img" not in html and "&lt;img" in html


def test_parsing_options_are_rejected_for_arrays():
    with pytest.raises(crfcnv.InputError, match="swap is for files"):
        crfcnv.read(np.zeros(9), swap=True)


def test_single_sample_protects_its_input_file(tmp_path):
    crfcnv.simulate(2).write(path := tmp_path / "in.tsv")
    with pytest.raises(crfcnv.InputError, match="also an input"):
        crfcnv.call(crfcnv.read(path)["S02"]).write(path)


def test_masked_values_are_missing():
    (sample,) = crfcnv.read(np.ma.masked_less([0.5, -9, 0.25], -5))
    assert (sample.log2.tolist(), sample.missing_count) == ([0.5, 0.25], 1)


def test_call_ignores_invalid_labels():
    frame = pd.DataFrame({"chr": 1, "pos": np.arange(600) + 1, "log2": VALUES, "cn": -1})
    assert len(crfcnv.call(frame).variants()) == 1


def test_two_results_of_one_method_get_separate_tracks():
    samples = crfcnv.simulate(2)
    results = [crfcnv.call(samples, "cbs", alpha=alpha)[:1] for alpha in np.array([0.01, 1e-4])]
    (track_data,) = build_track_data([*results[0], *results[1]])
    assert [track.title for track in track_data.tracks] == ["Truth", "CBS", "CBS′"]
    (_, pair_height), (_, single_height) = (
        plot.render_page() for plot in (crfcnv.plot(*results), results[0].plot())
    )
    assert pair_height > single_height


def test_training_rejects_unknown_scheme_and_warns_if_it_cannot_search():
    with pytest.raises(crfcnv.InputError, match="k-fold"):
        crfcnv.train(crfcnv.simulate(3), scheme="kfold")
    with pytest.warns(UserWarning) as caught_warnings:
        crfcnv.train(crfcnv.simulate(1, chromosomes=2))
    assert "unsearched" in str(caught_warnings[0].message)


@pytest.mark.parametrize("method", crfcnv.METHODS)
def test_settings_type_declares_every_setting(method):
    caller_type = get_caller_type(method)
    declared_types, field_types = get_type_hints(Settings), get_type_hints(caller_type)
    for name in caller_type.get_settings():
        assert declared_types[name] == field_types[name], name


def test_settings_type_declares_no_unknown_setting():
    fields = {
        name for method in crfcnv.METHODS for name in get_caller_type(method).__struct_fields__
    }
    assert set(get_type_hints(Settings)) <= fields


def test_simulate_has_the_parameters_of_the_simulator():
    expected = inspect.signature(simulate_tumours).parameters
    assert inspect.signature(crfcnv.simulate).parameters == expected


def test_misspelt_keyword_error_gives_valid_names(tmp_path):
    with pytest.raises(TypeError, match=r"'scales'.*'scale'"):
        crfcnv.read(VALUES, scales="log2")
    with pytest.raises(crfcnv.InputError, match=r"'purty'.*purity"):
        crfcnv.call(VALUES, purty=0.5)
    with pytest.raises(crfcnv.InputError, match=r"'purty'.*purity.*alpha"):
        crfcnv.report(VALUES, tmp_path / "report.html", purty=0.5)


def test_every_exported_name_resolves():
    assert set(crfcnv.__all__) <= set(dir(crfcnv))
    for name in (*crfcnv.__all__, "__version__"):
        assert getattr(crfcnv, name)

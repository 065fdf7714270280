"""Options that would otherwise be ignored, or change the data without a word."""

import h5py
import numpy as np
import pandas as pd
import pytest

import fastvb
from fastvb.io.tables import TableOptions
from fastvb.io.tables.assembly import read
from fastvb.studies.study_file import read_study
from tests.support.batch import QUICK, write_h5

CHOICES = [0, 1, 2, 1, 0, 1]


@pytest.fixture
def flat(tmp_path):
    with h5py.File(tmp_path / "flat.h5", "w") as file:
        file["choices"], file["offsets"] = CHOICES, [0, 2, 6]
    return tmp_path / "flat.h5"


@pytest.mark.parametrize("options", [{"missing": 2}, {"choice": "choices"}, {"correct": "x"}])
def test_table_options_do_not_join_sequences(flat, options):
    with pytest.raises(fastvb.DataError, match="is already split"):
        fastvb.fit(flat, **options)


@pytest.mark.parametrize(("correct", "noted"), [(2, False), (3, True)])
def test_a_correct_choice_counted_from_one_is_noted(flat, capsys, correct, noted):
    fastvb.fit(flat, correct=correct, progress=True, threads=1)
    assert ("choice 3 is never made" in capsys.readouterr().err) == noted


@pytest.mark.parametrize("options", [{}, {"choice": "choices"}, {"chance": 0.3}])
def test_table_options_keep_a_matrix_s_correct_choices(tmp_path, options):
    path = write_h5(tmp_path / "data.h5", choices=[[0, 9, 2], [1, 1, 0]], correct=[2, 1])
    fits = fastvb.fit(path, missing=9, **options, **QUICK)
    assert (fits.choices.tolist(), fits.correct.tolist()) == ([0, -1, 2, 1, 1, 0], [2, 1])
    assert fastvb.fit(path, missing=9, correct=0, **QUICK).correct.tolist() == [0, 0]


def test_table_options_do_not_drop_the_choices_names(tmp_path):
    path = write_h5(tmp_path / "data.h5", choices=[[0, 9, 1]], choice_labels=["a", "b"])
    with pytest.raises(fastvb.DataError, match="already names its choices"):
        fastvb.fit(path, missing=9)


@pytest.mark.parametrize("copies", [1, 2])
@pytest.mark.parametrize(
    ("labels", "correct", "position"),
    [
        ([0, 1, 2], "2", 2),
        ([0, 1, 2], "7", None),
        ([0, 1, 2], 7, None),
        ([5, 7, 9], "7", 1),
        ([1, 2, 3], "1", 0),
        ([1, 2, 3], "0", None),
        (["a", "b", "c"], "b", 1),
        (["a", "b", "c"], "2", 2),
        (["a", "b", "c"], "d", None),
    ],
)
def test_the_correct_choice_is_one_of_the_file_s_own(tmp_path, copies, labels, correct, position):
    stored = {"choices": [CHOICES], "choice_labels": labels}
    paths = [write_h5(tmp_path / f"{n}.h5", **stored) for n in range(copies)]
    if position is None:
        with pytest.raises(fastvb.DataError, match="correct"):
            fastvb.fit(paths, correct=correct, **QUICK)
        return
    fits = fastvb.fit(paths, correct=correct, **QUICK)
    assert fits.choice_labels == tuple(map(str, labels))
    assert fits.correct.tolist() == [position] * copies


def signal_read(values, kind, missing):
    """The choices, the signal and a covariate, as a table with these codes gives them."""
    table = pd.DataFrame({"choice": [0, 1, 9, 1], "y": values, "tone": [-1, 1, 9, -1]})
    options = TableOptions(missing=missing, columns="y,tone")
    data = read(table, options, fastvb.Model(signals=[fastvb.Signal("y", kind)])).dataset
    assert data.choices.tolist() == [0, 1, -1, 1]
    assert data.trial_labels["tone"].tolist() == [-1, 1, 9, -1]
    return np.nan_to_num(data.trial_labels["y"], nan=-5).tolist()


@pytest.mark.parametrize(
    ("values", "kind", "missing", "expected"),
    [
        ([0.5, -1, 0.7, 2], "lognormal", "9,-1", [0.5, -5, 0.7, 2]),
        ([0.5, "Late", None, 2], "gamma", "9,late", [0.5, -5, -5, 2]),
        ([0.5, 999, 0.7, 2], "lognormal", "9,y=999", [0.5, -5, 0.7, 2]),
        ([0, 9, 9, -1], "poisson", "9,y=9,-1", [0, -5, -5, -5]),
        ([0, 9, 9, 3], "poisson", "choice=9", [0, 9, 9, 3]),
    ],
)
def test_missing_codes_blank_a_signal_but_no_covariate(values, kind, missing, expected):
    assert signal_read(values, kind, missing) == expected


def test_a_code_that_could_be_a_signal_s_value_is_not_guessed_at():
    table = pd.DataFrame({"choice": [0, 1, 999], "rt": [0.5, 0.6, 999]})
    model = fastvb.Model(signals=[fastvb.Signal("rt", "lognormal")])
    with pytest.raises(fastvb.DataError, match=r"position 2: .*add rt=999.*write choice=999"):
        fastvb.fit(table, model, missing=999)
    with pytest.raises(fastvb.DataError, match="Did you mean 'rt'"):
        fastvb.fit(table, model, missing="rts=999")


@pytest.mark.parametrize("option", [{"sheet": "a"}, {"variable": "a"}, {"transpose": True}])
def test_another_format_s_option_is_refused(tmp_path, option):
    (path := tmp_path / "trials.csv").write_text("choice\n0\n1\n")
    with pytest.raises(fastvb.DataError, match="no input is one"):
        fastvb.fit(path, **option)


def test_only_the_em_takes_a_start():
    with pytest.raises(fastvb.ModelError, match="initial = 0"):
        fastvb.fit(CHOICES, start="chance")


@pytest.mark.parametrize(
    ("method", "option", "value"),
    [("meanfield", "effort", 2), ("em", "effort", 2), ("structured", "moment_draws", 16)],
)
def test_another_method_s_option_is_refused(method, option, value):
    with pytest.raises(fastvb.ModelError, match=f"{option} is for the method"):
        fastvb.fit([0, 1], method=method, **{option: value})


def test_a_file_holds_only_the_settings_that_its_method_read(tmp_path):
    options = {"method": "meanfield", "moment_draws": 4, "output": tmp_path / "fits.h5"}
    with fastvb.fit(CHOICES, **options) as fits, h5py.File(options["output"]) as file:
        assert {"effort", "start"}.isdisjoint(file.attrs) and fits.settings.moment_draws == 4
        assert fits.sample(600).state.shape == (6, 600)


def test_a_study_gives_each_method_its_own_options():
    study = {"trials": 5, "settings": {"effort": 2, "moment_draws": 4}}
    both = read_study(study | {"methods": ["structured", "meanfield"]})
    assert (both.methods["structured"].effort, both.methods["meanfield"].moment_draws) == (2, 4)
    assert study["settings"].items() <= both.settings_in_use().items()
    with pytest.raises(fastvb.ModelError, match="moment_draws is for the method meanfield"):
        read_study(study)


def test_folds_need_units_to_hold_out():
    with pytest.raises(fastvb.ModelError, match="--hold-out"):
        fastvb.compare("a.h5", "b.h5", folds=3)


def test_csv_is_not_written_under_another_format_s_name(tmp_path):
    with pytest.raises(fastvb.OutputError, match="end its name with"):
        fastvb.fit(CHOICES).save_summary(tmp_path / "table.xlsx")
    assert not list(tmp_path.iterdir())

"""Options that would otherwise be ignored, or change the data without a word."""

import h5py
import pytest

import fastvb
from fastvb.studies.study_file import read_study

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

"""Options that would otherwise be ignored, or change the data without a word."""

import h5py
import pytest

import fastvb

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


def test_csv_is_not_written_under_another_format_s_name(tmp_path):
    with pytest.raises(fastvb.OutputError, match="end its name with"):
        fastvb.fit(CHOICES).save_summary(tmp_path / "table.xlsx")
    assert not list(tmp_path.iterdir())

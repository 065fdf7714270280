"""What an output may replace."""

import os

import pytest

import fastvb
from fastvb import OutputError
from tests.support.batch import QUICK, write_h5


def test_an_output_replaces_only_its_own_kind(tmp_path):
    source = fastvb.simulate(sessions=2, trials=5, output=tmp_path / "data.h5")
    result, table, notes = tmp_path / "fits.h5", tmp_path / "table.csv", tmp_path / "notes.csv"
    for seed in (1, 2):
        fits = fastvb.fit(source, output=result, seed=seed, **QUICK)
        fits.save_summary(table)
    assert fits.settings.seed == 2
    notes.write_text("session,choice\n1,0\n")
    lab = write_h5(tmp_path / "lab.h5", choices=[[0]])
    (tmp_path / "soft.h5").symlink_to(result)
    os.link(result, tmp_path / "hard.h5")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for output in (source, table, notes, lab, tmp_path, tmp_path / "no" / "fits.h5"):
        with pytest.raises(OutputError):
            fastvb.fit([0, 1], output=output, **QUICK)
    for output in (result, tmp_path / "soft.h5", tmp_path / "hard.h5"):
        with pytest.raises(OutputError, match="also an input"):
            fastvb.fit(result, output=output, **QUICK)
    for output in (result, lab):
        with pytest.raises(OutputError):
            fastvb.simulate(trials=5, output=output)
    for output in (result, source, notes):
        with pytest.raises(OutputError):
            fits.save_summary(output)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before

import re
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import fastvb
from fastvb.cli.main import COMMANDS, run
from fastvb.settings import Settings
from tests.support.batch import write_h5


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_simulate_fit_summary(tmp_path, capsys):
    (tmp_path / "m.toml").write_text("choices = 4\ndrift = 0.1\n")
    for line in (
        "simulate -o data.h5 --sessions 12 --trials 30 --model m.toml --seed 4 --correct 1",
        "fit data.h5 -o fits.h5 --model m.toml --method meanfield --threads 2",
        "summary fits.h5",
        "summary fits.h5 -o table.csv",
    ):
        assert run(line.split()) == 0
    said = capsys.readouterr()
    assert said.out.count("12 sequences, 360 trials, 4 choices") == 3
    assert "12/12" in said.err
    model = fastvb.Model(choices=4, drift=0.1)
    data = fastvb.simulate(model, sessions=12, trials=30, seed=4, correct=1)
    expected = fastvb.fit(data, model, method="meanfield").precision.mean
    assert pd.read_csv("table.csv")["precision_mean"].to_numpy() == pytest.approx(expected)


def test_every_setting_is_an_option_and_flagged_fits_are_counted(capsys):
    write_h5("data.h5", choices=[[0, 1, 1], [-1, -1, -1], [-1, -1, -1]])
    chosen = Settings(
        "meanfield",
        seed=5,
        level=0.8,
        interval="hpd",
        keep="parameters",
        moment_draws=4,
        chance=0.3,
    )
    given = {name: value for name, value in asdict(chosen).items() if value is not None}
    options = [f"--{name.replace('_', '-')}={value}" for name, value in given.items()]
    assert run(["fit", "data.h5", "-o", "fits.h5", "--preset", "paper", "-q", *options]) == 0
    with fastvb.load("fits.h5") as fits:
        assert (fits.settings, fits.model) == (chosen, fastvb.Model.paper(2))
    said = capsys.readouterr()
    assert "2 flagged.\n  2 no_data" in said.out
    assert not said.err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit absent.h5 -o fits.h5", "absent.h5 does not exist"),
        ("fit data.h5 -o data.h5", "also an input"),
        ("fit data.h5 -o fits.h5 --level 95", "level is 95"),
        ("fit data.h5 -o fits.h5 --model absent.toml", "absent.toml"),
        ("fit data.h5 -o fits.h5 --model m.toml --preset paper", "To combine"),
        ("simulate -o new.h5 --sessions 0 --trials 5", "sessions is 0"),
        ("summary data.h5", "not a result"),
    ],
)
def test_a_refusal_is_one_line_and_leaves_nothing(tmp_path, capsys, line, message):
    write_h5("data.h5", choices=[[0, 1]])
    assert run(line.split()) == 1
    (said,) = capsys.readouterr().err.splitlines()
    assert message in said
    assert [path.name for path in tmp_path.iterdir()] == ["data.h5"]


def test_a_table_is_described_and_fitted(tmp_path, capsys):
    (tmp_path / "t.csv").write_text("rat,side,best\na,L,R\na,R,R\nb,none,L\nb,L,L\n")
    line = "fit t.csv -o fits.h5 --method meanfield --session rat --choice side --correct best"
    assert run([*line.split(), "--missing", "none"]) == 0
    assert "Missed: 1" in capsys.readouterr().err
    with fastvb.load("fits.h5") as fits:
        assert (fits.choices.tolist(), fits.correct.tolist()) == ([0, 1, -1, 0], [1, 0])
        assert fits.labels.rat.tolist() == ["a", "b"]


def test_the_demo_runs_and_writes_nothing(tmp_path, capsys):
    assert run(["demo", "--method", "meanfield"]) == 0
    assert "500 sequences" in capsys.readouterr().out
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        run([command, "--help"])
    assert f"fastvb {command}" in capsys.readouterr().out


def test_slow_libraries_load_only_when_used():
    write_h5("data.h5", choices=[[0, 1]])
    script = """
import sys
from fastvb.cli.main import run
assert "numba" not in sys.modules
assert run("fit data.h5 -o fits.h5 --method meanfield".split()) == 0
assert not {"pandas", "matplotlib", "distributed"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


@pytest.mark.parametrize(
    ("text", "column", "section"),
    [
        ('[[signals]]\nname = "rt"\nkind = "gamma"', "rt_slope_mean", "States and signals"),
        (
            'states = "per_choice"\n[coupling]',
            "noise_correlation_sd_choice 0_from_choice 1",
            "Coupling",
        ),
    ],
)
def test_the_command_line_from_simulation_to_report(
    text,
    column,
    section,
):
    Path("m.toml").write_text(f"choices = 2\n{text}")
    for command in (
        "simulate -o data.h5 --sessions 1 --trials 20 --model m.toml",
        "fit data.h5 -o fits.h5 --model m.toml --threads 1",
        "summary fits.h5 -o table.csv",
        "plot fits.h5 -o figure.svg",
        "report fits.h5 -o report.html",
    ):
        assert not run(command.split())
    assert np.isfinite(pd.read_csv("table.csv")[column]).all()
    assert f">{section}<" in Path("report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"drift = {'9' * 400}", "too large"),
        (f"drift = {'9' * 5000}", "too large"),
        (f"drift = {'[' * 5000}{']' * 5000}", "more than 20 deep"),
        (f"drift{'.a' * 2000} = 1", "more than 20 deep"),
    ],
    ids=["long", "longer", "lists", "tables"],
)
def test_an_outsize_model_file_is_refused(text, message, capsys):
    Path("m.toml").write_text(text)
    assert run(["simulate", "-o", "d.h5", "--sessions=1", "--trials=1", "--model=m.toml"]) == 1
    assert re.fullmatch(f"fastvb: m.toml .*{message}.*\n", capsys.readouterr().err)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_standard_output_is_named():
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "fastvb", "--version"]
        ended = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert ended.returncode == 1
    assert ended.stderr == "fastvb: Standard output cannot be written: No space left on device.\n"


@pytest.mark.parametrize(
    ("array", "line"),
    [
        ("probability/lower", "plot fits.h5 -o figure.png"),
        ("state", "plot fits.h5 -o figure.png"),
        ("status", "summary fits.h5"),
    ],
)
def test_a_deleted_array_is_named(array, line, capsys):
    fastvb.fit([0, 1, 1], method="meanfield").save("fits.h5")
    with h5py.File("fits.h5", "r+") as file:
        del file[array]
    assert run(line.split()) == 1
    assert re.search(f"(have no '|has lost /){array}", capsys.readouterr().err)

"""The manual's examples run, and it names everything that is public.

A page's `python`, `sh` and `toml` blocks run in order, in a folder of tiny stand-ins for the files
that it names. A block that needs more, such as a cluster, is marked `norun` and is only parsed.
"""

import dataclasses
import re
import shlex
import shutil
import string
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastvb
from fastvb.cli.main import COMMANDS, parse, run
from fastvb.reports import page as report_page
from fastvb.studies.study_file import read_study

ROOT = Path(__file__).parents[1]
PAGES = {
    path.stem: path.read_text("utf-8") for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
}
WITH_EXAMPLES = ("README", "inputs", "results", "models", "studies", "files", "clusters", "cohorts")


def association_table():
    """Three subjects, each with a block of two stimuli and a block of six, shown nine times."""
    random, rows = np.random.default_rng(0), []
    for subject, block in np.ndindex(3, 2):
        size = (2, 6)[block]
        for showing, stimulus in np.ndindex(9, size):
            answer = stimulus % 3 + 1
            choice = answer if random.random() < showing / 8 else random.integers(1, 4)
            rows.append((subject + 1, block + 1, size, stimulus + 1, answer, choice))
    names = ["subject", "block", "set_size", "stimulus", "correct_choice", "choice"]
    table = pd.DataFrame(rows, columns=names)
    table.loc[40, "choice"] = -1
    return table


def shrunk(code):
    return re.sub(r"((?:sessions|replicates)[ =]+)\d{3,}", r"\g<1>4", code)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(report_page, "DOTS_PER_INCH", 30)
    table = association_table()
    for name in ("trials.csv", "association_3choice.csv"):
        table.to_csv(name, index=False)
    scores = (table.choice == table.correct_choice).astype(int)
    scores.rename("correct").to_csv("scores.csv", index=False)
    Path("examples").mkdir()
    shutil.copy(ROOT / "examples/trials.csv", "examples")
    for path in ROOT.glob("examples/*.toml"):
        Path("examples", path.name).write_text(shrunk(path.read_text("utf-8")), "utf-8")


def commands(code):
    """Each fastvb command's words, with the block's variables filled in."""
    assignment = re.compile(r'^(\w+)="(.*?)"$', re.M | re.S)
    variables = {name: " ".join(value.split()) for name, value in assignment.findall(code)}
    code = string.Template(assignment.sub("", code)).safe_substitute(variables)
    lines = [shlex.split(line, comments=True) for line in code.replace("\\\n", " ").splitlines()]
    return [words[1:] for words in lines if words[:1] == ["fastvb"]]


def check_toml(name, code):
    """A model must simulate and a study must be accepted. A first line `# NAME.toml` saves it."""
    keys = tomllib.loads(code)
    if saved := re.match(r"# (\w+\.toml)\n", code):
        Path(saved[1]).write_text(code, "utf-8")
    elif name == "models":
        model = fastvb.Model.from_dict(keys)
        assert fastvb.Model.from_dict(model.to_dict()) == model
        assert len(fastvb.simulate(keys, trials=4, correct=1).choices) == 4
    else:
        read_study(keys if "data" in keys or "trials" in code else {"trials": 5, **keys})


def follow(name):
    """Do what the page says, and return the Python names that it leaves."""
    names, blocks = {}, re.findall(r"^```(\w*)( norun)?\n(.*?)^```", PAGES[name], re.M | re.S)
    assert blocks
    for language, norun, code in blocks:
        if language == "python":
            compiled = compile(shrunk(code), f"{name}.md", "exec")
            if not norun:
                exec(compiled, names)
        elif language == "toml":
            check_toml(name, code)
        else:
            for words in commands(shrunk(code)):
                assert parse(words) if norun else run(words) == 0, words
    return names


def test_the_tutorial_runs():
    assert (follow("tutorial")["fits"].learning_trial > 1).mean() > 0.5
    assert all(
        Path(name).exists() for name in ("first.h5", "report.html", "by_trial.csv", "bo.png")
    )


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_a_page_s_examples_run(name, monkeypatch):
    monkeypatch.setattr(
        report_page.Page, "figure", lambda *_: None
    )  # rendering is most of the time
    follow(name)


def test_the_reference_lists_every_public_name():
    fits = fastvb.fit([0, 1], method="meanfield")
    names = {*fastvb.__all__, *vars(fits), *vars(fastvb.Fits)}
    for kind in (fastvb.Dataset, fastvb.Model):
        names |= {*vars(kind), *(field.name for field in dataclasses.fields(kind))}
    names -= {field.name for field in dataclasses.fields(fastvb.Model)}  # keys of the model file
    listed = set(re.findall(r"`\.?(\w+)", PAGES["reference"]))
    assert not {name for name in names - listed if not name.startswith("_")}


@pytest.mark.parametrize("command", COMMANDS)
def test_the_reference_lists_every_option(command, capsys):
    with pytest.raises(SystemExit):
        run([command, "--help"])
    options = set(re.findall(r"--[a-z-]+\b", capsys.readouterr().out.partition("\n\n")[2]))
    listed = re.findall(r"--[a-z-]+", PAGES["reference"] + PAGES["inputs"] * (command == "fit"))
    assert options - {"--help", "--output"} <= set(listed)

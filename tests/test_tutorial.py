"""The tutorial's examples run as they are printed."""

import re
import shlex
from pathlib import Path

from fastvb.cli.main import run
from fastvb.reports import page

TUTORIAL = Path(__file__).parents[1] / "docs" / "tutorial.md"


def test_the_tutorial_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(page, "DOTS_PER_INCH", 30)
    names = {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", TUTORIAL.read_text("utf-8"), re.S):
        if language == "python":
            exec(code, names)
        else:
            for line in code.splitlines():
                assert run(shlex.split(line)[1:]) == 0, line
    assert (names["fits"].learning_trial > 1).mean() > 0.5
    assert {"first.h5", "report.html", "trials.csv", "bo.png"} <= {
        p.name for p in tmp_path.iterdir()
    }

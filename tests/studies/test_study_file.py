"""What a study file means, and how its mistakes are reported."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastvb
from fastvb import (
    Gamma,
    Model,
    ModelError,
    Normal,
)
from fastvb.cli.main import run
from fastvb.studies.study_file import read_study
from tests.support.richer import SIGNALS

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.toml"))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_the_examples_are_valid(path):
    assert len(read_study(path).cells) > 1


def test_the_grid_crosses_its_keys_and_the_truth_follows_the_model_unless_told():
    grid = {"choices": [2, 4], "model": {"precision": {"rate": [1, 2]}}, "truth.drift": [0.1]}
    cells = read_study({"trials": 5, "grid": grid, "model": {"retention": 0.9}}).cells
    expected = [Model(n, precision=Gamma(1, r), retention=0.9) for n in (2, 4) for r in (1, 2)]
    assert [cell.models.fitted for cell in cells] == expected
    assert cells[3].models.truth == Model(4, precision=Gamma(1, 2), retention=0.9, drift=0.1)
    assert cells[3].labels == {"choices": 4, "model.precision.rate": 2, "truth.drift": 0.1}


def test_varying_part_of_the_slope_prior_keeps_the_correct_choices():
    (cell,) = read_study({"trials": 5, "grid": {"model.slope.sd": [3]}}).cells
    assert cell.models.fitted.slope == Normal(0, 3)
    assert cell.models.fitted.correct_slope == Model().correct_slope


def test_the_grid_varies_a_cohort_s_effect_whole_or_in_part():
    def effects(grid):
        cohort = {"conditions": "between", "effect": {"intercept": 1}}
        cells = read_study({"trials": 5, "cohort": cohort, "grid": grid}).cells
        return [cell.cohort.effect[2:] for cell in cells]

    assert effects({"cohort.effect": [{"drift": 0}, {"drift": 0.3}]}) == [(0, 0), (0.3, 0)]
    assert effects({"cohort.effect.drift": [0, 0.3]}) == [(0, 1), (0.3, 1)]
    both = {"cohort.effect.drift": [0.3], "cohort.effect": [{"intercept": 2}, {}]}
    assert effects(both) == [(0.3, 2), (0.3, 0)]


def test_python_values_serve_as_keys():
    grid = {"trials": np.array([5, 6]), "truth.precision": [Gamma(2, 1)]}
    cells = read_study({"grid": grid, "model": Model.paper(4)}).cells
    assert [(cell.trials, cell.models.fitted) for cell in cells] == [
        (trials, Model.paper(4)) for trials in (5, 6)
    ]
    assert cells[0].models.truth.precision == Gamma(2, 1)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "how long a session is"),
        ("trials = 5\nreplicate = 3", "Did you mean 'replicates'"),
        ("trials = 5\nreplicates = 99_000_000_000", "from 2 to 10000000"),
        ("trials = 5\nchoices = 3", "Put it under [model]"),
        ("trials = [5, 6]", "put it under [grid]"),
        ("[model]\ntrials = 5", "above the first [table]"),
        ("[grid]\ntrials = [5]\nseed = 1", "above the first [table]"),
        ("[grid]\ntrials = 5", "give a list"),
        ("[grid]\ntrials = [5, 5]", "a value twice"),
        ("[grid]\ntrials = [5, 0]", "where trials = 0"),
        ("[grid]\ntrial = [5]", "Did you mean 'trials'"),
        ("trials = 5\n[grid]\nprecision = [1]", "truth.precision"),
        ("trials = 5\n[grid]\nmodel.drift.sd = [1]", "give drift one under [model]"),
        ("trials = 5\n[grid]\ntruth.precision = [1, -1]", "[truth]: precision is -1"),
        ("trials = 5\ncorrect = 2\n[grid]\nchoices = [3, 2]", "where choices = 2: correct is 2"),
        (f"[grid]\ntrials = {list(range(1, 1002))}", "the limit is 1,000"),
        ("trials = 5\n[cohort]\n[grid]\ncohort.subjects.a = [2, 3]", "'cohort.subjects'"),
        ("trials = 5\n[grid]\nmodel.correct_slope = [1, 2]", "needs the correct choice"),
        (
            "trials = 5\n[grid]\nmodel.drift = [{mean=0, sd=1}, {mean=0, sd=2}]\n"
            "model.choices = [2, 3]\n'model.drift.sd' = [3]",
            "model.drift changes nothing",
        ),
        ("trials = 5\nmissed = 10", "a share"),
        ("trials = 5\nmethods = ['mean-field']", "Did you mean 'meanfield'"),
        ("trials = 5\ncandidates = ['drift']", "give 2 to"),
        ("trials = 5\n[candidates.a]\n[candidates.b]", "the same model as a"),
        ("trials = 5\n[truth]\nchoices = 4", "4 choices, and [model] 3"),
        ("trials = 5\n[settings]\nlevel = 95", "[settings]: level is 95"),
        ("trials = 5\n[data]\npath = 'a.csv'", "leave out trials"),
        ("[data]\npath = 'a.csv'", "a.csv does not exist"),
    ],
)
def test_a_mistake_is_named_before_any_work(tmp_path, capsys, text, words):
    (study := tmp_path / "study.toml").write_text(text)
    assert run(["recover", str(study), "-o", str(tmp_path / "out")]) == 1
    assert words in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [study]


_NAMES = """trials missed correct choices seed methods candidates title grid model truth settings
precision slope mean rate draws preset model.slope.sd truth.precision"""
_KEYS = st.sampled_from(_NAMES.split())
_VALUES = st.recursive(
    st.integers(-1, 4) | st.floats() | st.booleans() | st.sampled_from(["", "drift", "paper"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYS, inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(_KEYS, _VALUES)
def test_any_value_is_accepted_or_refused_with_a_message(key, value):
    with suppress(ModelError):
        assert read_study({"trials": 5, key: value}).cells


def test_lengths_and_misses_are_copied_from_a_table_beside_the_study(tmp_path):
    sessions = {"a": "l-rl", "b": "rr", "c": "--lrr"}
    rows = [f"{name},{each}" for name, choices in sessions.items() for each in choices]
    (tmp_path / "rats.csv").write_text("\n".join(["rat,side", *rows]))
    (study := tmp_path / "study.toml").write_text(
        "methods = ['meanfield']\n"
        "[data]\npath = 'rats.csv'\nsession = 'rat'\nchoice = 'side'\nmissing = ['-']"
    )
    copies = [fastvb.regenerate(study, replicate)[0] for replicate in range(6)]
    expected = [[each == "-" for each in choices] for choices in sessions.values()]
    assert sorted((each.choices == -1).tolist() for each in copies) == sorted(expected * 2)
    assert len(copies[0].choice_labels) == 2
    checked = read_study(study)
    together = checked.schedule(checked.cells[0], 1, 6).missed
    np.testing.assert_array_equal(together, np.concatenate([c.choices for c in copies[1:]]) == -1)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"methods": ["meanfield"]}, "structured"),
        ({"truth": {"covariates": []}}, "fixed at 0"),
        ({"grid": {"model.signals.tr.slope": [0]}}, "only one: rt"),
        ({"model": {"covariates": [{"name": "previous_reward"}]}}, "`correct`"),
    ],
)
def test_a_study_that_cannot_run_is_refused(keys, words):
    with pytest.raises(ModelError, match=words):
        read_study({"trials": 10, "model": SIGNALS, **keys})

"""What a notebook's user types, and what comes back."""

import inspect
import time
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest

import fastvb
from fastvb import DataError, OutputError, notes
from fastvb.results import contents
from tests.support.batch import wait_until


@pytest.fixture(scope="module")
def dosed():
    data = fastvb.simulate({"choices": 2}, sessions=8, trials=10, correct=1)
    labels = {
        "subject": np.arange(8),
        "dose": np.repeat([-1.0, 0.0], 4),
        "sex": np.array(["f", "m"] * 4),
    }
    model = fastvb.Model(precision=4.0)  # with nothing to pool, a contrast is quick
    return fastvb.fit(replace(data, labels=labels), model)


@pytest.fixture(scope="module")
def large():
    return fastvb.fit(np.tile([0, 1], (1000, 100)), method="meanfield", keep="parameters")


def test_where_selects_fits(dosed):
    chosen = dosed[dosed.where(dose=0, sex="m")]
    assert [each.labels.subject for each in chosen] == [5, 7]
    assert [each.labels.subject for each in dosed[dosed.labels.dose < 0]] == [0, 1, 2, 3]


@pytest.mark.parametrize("baseline", [0, "0", 0.0, "0.0"])
def test_a_baseline_is_found_by_its_value(dosed, baseline):
    assert set(dosed.contrast("dose", baseline=baseline).table["baseline"]) == {0.0}


@pytest.mark.parametrize("baseline", [(0, "m"), "0,m"])
def test_a_contrast_by_several_labels_is_that_of_their_combinations(dosed, baseline):
    table = dosed.contrast(["dose", "sex"], baseline=baseline).table.query("quantity == 'accuracy'")
    assert table["level"].tolist() == ["-1.0,f", "-1.0,m", "0.0,f"]
    expected = np.mean([each.probability.mean[:, 1] for each in dosed[[5, 7]]])
    assert table["baseline_mean"].to_numpy() == pytest.approx(expected)


def test_choices_that_may_count_from_1_are_noted(capsys):
    fastvb.fit([[1, 2, 3]], method="meanfield")
    assert "Fitting 4 choices, though choice 0 is never made" in capsys.readouterr().err
    fastvb.fit([[1, 2, 3]], fastvb.Model(choices=4), method="meanfield")
    assert not capsys.readouterr().err


def test_the_signature_of_fit_has_its_options_and_their_defaults():
    call = inspect.signature(fastvb.fit).bind([0, 1, 1], session=None, method="meanfield")
    call.apply_defaults()
    assert call.kwargs["level"] == 0.95
    expected = fastvb.fit([0, 1, 1], method="meanfield").settings
    assert fastvb.fit(*call.args, **call.kwargs).settings == expected


def test_results_describe_themselves_briefly(dosed, awkward_fits, tmp_path):
    assert repr(dosed.data).startswith("<Dataset of 8 sequences, 80 trials and 2 choices; labels")
    assert "mean=4, sd=0" in repr(dosed[0].precision)
    assert "status=OK" in repr(dosed[0])
    assert "8 sequences x 3 trials x 2 choices" in repr(dosed.forecast(3))
    html = awkward_fits._repr_html_()
    assert "1 no_data" in html and "&lt;b&gt;" in html and "<b>" not in html
    dosed.save(tmp_path / "fits.h5")
    with fastvb.load(tmp_path / "fits.h5") as closed:
        pass
    assert closed._repr_html_() is None and "status," in repr(closed[0])


@pytest.mark.parametrize(
    "ask",
    [
        lambda fits: fits.sample(100_000),
        lambda fits: fits.replicate(100_000),
        lambda fits: fits.to_arviz(10_000),
        lambda fits: fits.forecast(900_000),
    ],
)
def test_an_answer_too_large_for_memory_is_refused_before_any_work(large, ask, monkeypatch):
    monkeypatch.delattr(contents.FitContents, "refit")
    with pytest.raises(OutputError, match=r"takes \d+ GB.*some `sequences`"):
        ask(large)


def test_an_output_is_replaced_although_an_earlier_result_holds_it_open(tmp_path, monkeypatch):
    path = tmp_path / "fits.h5"
    first = fastvb.fit([0, 1], method="em", output=path)
    replace_file = Path.replace

    def as_on_windows(draft, target):
        held = h5py.h5f.get_obj_ids(types=h5py.h5f.OBJ_FILE)
        if bytes(target) in [each.name for each in held]:
            raise PermissionError(13, "Access is denied")
        return replace_file(draft, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    with fastvb.fit([0, 1, 1], method="em", output=path) as second:
        assert len(second.choices) == 3
    with pytest.raises(DataError, match="has been closed"):
        first.summary()


def test_long_work_shows_a_clock_unless_it_is_quiet(monkeypatch, capsys):
    monkeypatch.setattr(notes, "BAR_DELAY_SECONDS", 0.01)
    monkeypatch.setattr(notes, "PROMPT_SECONDS", 0.01)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    with notes.working("Pooling"):
        wait_until(lambda: "Pooling: 00:" in capsys.readouterr().err)
    capsys.readouterr()
    with notes.showing(False), notes.working("Pooling"):
        time.sleep(0.3)
    assert not capsys.readouterr().err

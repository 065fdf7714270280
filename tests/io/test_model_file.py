import pytest

import fastvb
from fastvb import (
    Coupling,
    Covariate,
    Days,
    Gamma,
    Model,
    ModelError,
    Normal,
    Signal,
    Stimuli,
)
from fastvb.io.model_file import as_model, write_model

TEXT = "choices = 3\nprecision = { shape = 3, rate = 0.2 } # τ\n[slope]\nmean = [1, 2, 0]\nsd = 1\n"


@pytest.mark.parametrize("content", [TEXT, "\ufeff" + TEXT, TEXT.replace("\n", "\r\n")])
def test_a_model_file_is_read(tmp_path, content):
    (tmp_path / "m.toml").write_bytes(content.encode())
    expected = Model(choices=3, precision=Gamma(3, 0.2), slope=Normal([1, 2, 0], 1))
    assert as_model(tmp_path / "m.toml", 2) == expected


def test_a_preset_takes_its_number_of_choices_from_the_data():
    assert as_model({"preset": "paper"}, 2) == Model.paper(2)
    assert as_model({"preset": "paper", "choices": 4}, 2) == Model.paper(4)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"presision = 1", "Did you mean 'precision'"),
        (b"precision = { shape = -1, rate = 1 }", "precision.shape is -1"),
        (b"drift = 0\nslope = 0,5", "line 2"),
        (TEXT.encode("utf-16"), "save it as UTF-8"),
        (b"#" * 2**21, "over 1 MB"),
        (None, "No such file"),
    ],
    ids=range(6),
)
def test_a_bad_model_file_is_refused_by_name(tmp_path, content, message):
    if content:
        (tmp_path / "m.toml").write_bytes(content)
    with pytest.raises(ModelError, match=rf"m\.toml.*{message}"):
        as_model(tmp_path / "m.toml", 3)


@pytest.mark.parametrize(
    "model",
    [
        Model(choices=3),
        Model.from_dict({"choices": 2, "retention": {"a": 9, "b": 1}}),
        Model(choices=3, reference=1, slope=Normal([1, 2, 0], 1), precision=1e-9),
        Model(
            choices=2,
            days=Days("día"),
            covariates=[Covariate('tone "A"'), Covariate("previous_reward", "state", "water")],
            signals=[Signal("rt", "lognormal", deadline=2), Signal("licks", "poisson")],
        ),
        Model(
            choices=2,
            states="per_stimulus",
            stimuli=Stimuli("cue", ["a", 2, "🐀"], [0, 1, 0]),
            coupling=Coupling(),
            covariates=[Covariate("tone", drifts=True)],
        ),
    ],
)
def test_a_written_model_is_read_back_the_same(model, tmp_path):
    write_model(model, tmp_path / "m.toml")
    assert as_model(tmp_path / "m.toml", 5) == model


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('states = "per_choise"', "Did you mean 'per_choice'"),
        ('states = "per_stimulus"', "go together"),
        ('states = "per_choice"\nslope = 2', "every slope is 1"),
        ("[coupling]", "need a vector state"),
        ('states = "per_choice"\nretention = 0.9\n[coupling]', "leave retention out"),
        ('[covariates]\nname = "a"', r"as \[\[covariates\]\] gives"),
        ('[[covariates]]\nname = "a"\nwieght = 1', "Did you mean 'weight'"),
        ('[[covariates]]\nname = "a"\ndrifts = true', "need a vector state"),
        ('[[covariates]]\nname = "previous_choice"\non = "state"', "cannot be on the state"),
        ('[[covariates]]\nname = "a"\n[[covariates]]\nname = "a"', "one name twice"),
        ('[[signals]]\nname = "rt"', "needs kind"),
        ('[[signals]]\nname = "n"\nkind = "poisson"\ndeadline = 2', "no deadline"),
        ('states = "per_choice"\n[[signals]]\nname = "n"\nkind = "gamma"', "single state"),
        ("[days]", "needs column"),
    ],
)
def test_a_mistake_in_a_model_file_is_named(text, words, tmp_path):
    (path := tmp_path / "m.toml").write_text(text)
    with pytest.raises(ModelError, match=rf"m\.toml: .*{words}"):
        fastvb.fit([0, 1], path)

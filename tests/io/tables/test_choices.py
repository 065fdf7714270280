"""Scoring as experiments do."""

import pytest

import fastvb
from tests.support.tables import counts, read, run, sequences, table

SCORES = "--choice s --chance 0.5"
TIMEOUTS = table(key="r l none none", code="2 1 0 0", late="_ _ 1 1", rt="3 4 _ _", s="0 1 0 0")


@pytest.mark.parametrize(
    ("frame", "line", "expected"),
    [
        (table(s="-1 1 -1 -1"), SCORES, (1, 4, 1, 0)),
        (table(s="-1.0 +1 _"), SCORES, (1, 3, 1, 1)),
        (table(choice="2 1 1 2 _", best="1 1 2 2 _"), "--correct best", (1, 5, 2, 1)),
        (table(choice="A B C D C"), "--correct C,D", (1, 5, 3, 0)),
        (table(choice="A B C D", good="C;D C;D A|C A|C"), "--correct good", (1, 4, 1, 0)),
        (table(choice="f j j", side="L R L"), "--correct side --map f=L,j=R", (1, 3, 2, 0)),
        (table(choice="f j j", side="L R L"), "--correct side --map L=f,R=j", (1, 3, 2, 0)),
        (table(choice="f d j", side="L L L"), "--correct side --map f=L,d=L,j=R", (1, 3, 2, 0)),
        (table(choice="1 2 2", side="0 0 1"), "--correct side --map 1=0,2=1", (1, 3, 2, 0)),
        (table(choice="f j f", cue="a b c"), "--correct cue --map a=f,b=f,c=j", (1, 3, 1, 0)),
        (TIMEOUTS, f"{SCORES} --missing key=none", (1, 4, 1, 2)),
        (TIMEOUTS, f"{SCORES} --missing key=none --columns key", (1, 4, 1, 2)),
        (TIMEOUTS, f"{SCORES} --missing code=0 --columns code", (1, 4, 1, 2)),
        (TIMEOUTS, f"{SCORES} --missing late=true", (1, 4, 1, 2)),
        (TIMEOUTS, f"{SCORES} --missing rt=", (1, 4, 1, 2)),
        (TIMEOUTS, f"{SCORES} --missing rt=4 --columns rt", (1, 4, 1, 0)),
        (TIMEOUTS, "--choice s --correct 1 --missing key=none", (1, 4, 1, 2)),
        (table(choice="NA DA _"), "--choices NA,DA --correct NA", (1, 3, 1, 1)),
        (table(choice="NA DA _"), "--as-text choice --correct DA", (1, 3, 1, 1)),
    ],
)
def test_scores(frame, line, expected):
    assert counts(run(frame, line)[0]) == expected


@pytest.mark.parametrize(
    ("frame", "options", "chance"),
    [
        (table(choice="A B C D C"), {"correct": ["B", "C", "D"]}, 0.75),
        (table(choice="A B C D C"), {"correct": "C,D", "chance": 0.4}, 0.4),
        (table(choice="1 2 3", best="1 1 3"), {"correct": "best"}, 1 / 3),
    ],
)
def test_scoring_sets_the_chance_level_of_the_fit(frame, options, chance):
    fits = fastvb.fit(frame, method="em", progress=False, **options)
    assert fits.settings.chance == pytest.approx(chance)
    assert fits.choice_labels == ("error", "correct")


def test_a_changing_answer_is_noted_and_a_steady_one_keeps_the_choices():
    frame = table(cue="a b a b", choice="f j j j", best="f j f j")
    assert "name that column in --stimulus" in run(frame, "--correct best")[1]
    assert sequences(read(frame, correct="best", stimulus="cue")) == [["f", "j"], ["j", "j"]]


@pytest.mark.parametrize(
    ("frame", "line", "message"),
    [
        (table(choice="0 1 1", acc="0 0 1"), "--correct acc", "looks like scores"),
        (table(choice="-1 1 1", feedbackType="1 1 -1"), "--correct feedbackType", "like scores"),
        (table(choice="0 1 1", rewarded="0 0 1"), "--correct rewarded", "looks like scores"),
        (table(choice="f j j", corr="0 0 1"), "--correct corr", "looks like scores"),
        (table(choice="f j", side="L R"), "--correct side --map f=L,k=R", "each key gives."),
        (table(choice="a b a", best="a _ b"), "--correct best", "position 1: 'best' is blank"),
        (table(choice="A B C"), "--correct C,E", "'E' is neither a column nor a choice"),
        (table(choice="A B"), "--correct A,B", "every choice is correct"),
        (table(choice="A B"), "--map A", "pairs such as"),
    ],
)
def test_scoring_that_could_be_wrong_is_refused(frame, line, message):
    data, said = run(frame, line)
    assert data is None
    assert message in said

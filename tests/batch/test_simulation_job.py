"""`simulate`, in memory and to a file."""

import numpy as np
import pytest

import fastvb
from fastvb import Model, ModelError
from fastvb.inference.simulation import simulate_arrays

MODEL = Model(choices=3, retention=fastvb.Normal(0.9, 0.05))


def test_simulating_in_pieces_equals_one_call(tmp_path):
    lengths, correct = np.arange(1, 200), np.arange(199) % 3
    missed = np.arange(lengths.sum()) % 7 == 0
    expected = simulate_arrays(MODEL, lengths, 5, missed=missed, correct=correct)
    design = {"trials": lengths, "seed": 5, "missed": missed, "correct": correct}
    np.testing.assert_equal(vars(fastvb.simulate(MODEL, **design)), vars(expected))
    path = fastvb.simulate(MODEL, **design, output=tmp_path / "data.h5")
    np.testing.assert_equal(vars(fastvb.load_data(path)), vars(expected))


@pytest.mark.parametrize(
    "design",
    [
        {"sessions": 0, "trials": 5},
        {"sessions": 2, "trials": 2.5},
        {"sessions": 3, "trials": [4, 5]},
        {"trials": 5, "missed": 1.5},
        {"trials": 5, "missed": [True]},
        {"trials": 5, "seed": -1},
    ],
)
def test_a_bad_design_is_refused(design):
    with pytest.raises(ModelError):
        fastvb.simulate(**design)

"""The trials of a study's replicates."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fastvb.studies.design import Schedule
from tests.support.examples import quick


@quick
@given(st.lists(st.integers(1, 50), min_size=1, max_size=20), st.integers(1, 200))
def test_a_schedule_splits_without_loss(lengths, trials):
    missed = np.arange(sum(lengths)) % 3 == 0
    parts = list(Schedule(7, np.array(lengths), missed).split(trials))
    assert np.concatenate([part.lengths for part in parts]).tolist() == lengths
    np.testing.assert_array_equal(np.concatenate([part.missed for part in parts]), missed)
    assert [p.first for p in parts] == list(np.cumsum([7] + [len(p.lengths) for p in parts[:-1]]))

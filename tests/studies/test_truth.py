"""True values that are derived from a path."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fastvb.io.checks import offsets_of
from fastvb.studies.truth import crossings
from tests.support.examples import quick


@quick
@given(st.lists(st.lists(st.booleans(), min_size=1, max_size=6), min_size=1, max_size=6))
def test_the_crossing_trial_is_the_first_from_which_the_path_stays_above(paths):
    expected = [next(k for k in range(len(path) + 1) if all(path[k:])) + 1 for path in paths]
    offsets = offsets_of(np.array([len(path) for path in paths]), "lengths")
    assert crossings(np.concatenate(paths), offsets).tolist() == expected

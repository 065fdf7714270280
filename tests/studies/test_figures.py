import numpy as np
import pandas as pd

from fastvb.studies import figures


def test_the_bars_of_a_share_stay_between_0_and_1():
    rows = pd.DataFrame({"quantity": ["a", "b"], "method": "pooled", "coverage_mcse": 0.05})
    figure = figures.by_quantity(rows.assign(excludes_zero=[0.05, 0.95]), "excludes_zero", 0.05)
    bars = np.array(figure.axes[0].collections[0].get_segments())
    np.testing.assert_allclose(bars[..., 0], [[0, 0.15], [0.85, 1]], atol=1e-12)

"""The measures of accuracy, for the tests, scripts/calibration.py and the benchmark alike."""

import h5py
import numpy as np

import fastvb
from fastvb import Gamma, Model, Normal
from fastvb.studies.scores import pooled_scores, summed_terms
from tests.oracles import evidence

QUANTITIES = "probability", "state", "precision", "slope", "intercept", "retention", "drift"
COVERAGE, PROBABILITY_COVERAGE = (0.93, 0.97), (0.94, 0.96)
MOST_FLAGGED, LEAST_CONVERGED, MOST_RMSE, MOST_EVIDENCE_ERROR = 0.01, 0.999, 0.085, 0.2
# In posterior sd.
NUTS_LIMITS = {"probability": 0.10, "worst session": 0.25, "interval ends": 0.20, "precision": 0.15}
# A run judges hundreds of figures, so one may lie outside its band by two Monte Carlo errors, but
# never by over a point. With this many sessions, a true coverage that is two points outside then
# fails nine times in ten, even for a quantity with one value a session.
ALLOWED_ERRORS, MOST_ALLOWANCE, FEWEST_SESSIONS = 2, 0.01, 1350
LEARNED = {"retention": Normal(0.9, 0.04), "drift": Normal(0.0, 0.05)}


def walk(choices=3, **changes):
    """The model of the speed targets, with the last choice as the reference."""
    priors = {
        "precision": Gamma(3.0, 0.2),
        "slope": Normal(1.0, 1.0),
        "initial": Normal(),
    } | changes
    return Model(choices=choices, reference=choices - 1, **priors)


def scores(truth, mean, lower, upper, offsets, bounded=False):
    """RMSE, coverage and their Monte Carlo errors. `offsets` bounds each session's rows."""
    flat = (np.asarray(each, float).ravel() for each in (truth, mean, lower, upper))
    terms = summed_terms(*flat, offsets[:-1] * np.size(truth[0]), bounded)
    found = pooled_scores([terms[:, None]], len(terms))
    # With few sessions all may be covered, and the jackknife would then claim no error at all.
    least = np.sqrt(0.95 * 0.05 / np.size(truth))
    return found | {"coverage_mcse": max(found["coverage_mcse"], least)}


def recovery(data, fits, names=QUANTITIES):
    """`scores` for each quantity that is not fixed. Flagged sessions are counted in."""
    found = {}
    for name in names:
        truth = data.truth[name]
        values = [truth, *(fits.arrays[f"{name}/{each}"][:] for each in ("mean", "lower", "upper"))]
        offsets = data.offsets if name in ("probability", "state") else np.arange(len(data) + 1)
        if (varies := np.ptp(truth, axis=0) > 0).any():
            values = [each[:, varies] if truth.ndim > 1 else each for each in values]
            found[name] = scores(*values, offsets, name == "probability")
    return found


def is_calibrated(quantity, found):
    low, high = PROBABILITY_COVERAGE if quantity == "probability" else COVERAGE
    allowance = min(ALLOWED_ERRORS * found["coverage_mcse"], MOST_ALLOWANCE)
    return low - allowance <= found["coverage"] <= high + allowance


def nuts_errors(path, **options):
    """For each case of the reference file, the errors that NUTS_LIMITS bounds."""
    with h5py.File(path) as file:
        return {name: _against_nuts(case, options) for name, case in file.items()}


def _against_nuts(case, options):
    names = "slope", "intercept", "initial", "retention", "drift"
    priors = {name: Normal(*case.attrs[name]) for name in names}
    model = walk(int(case.attrs["choices"]), precision=Gamma(*case.attrs["precision"]), **priors)
    fits = fastvb.fit(case["choices"][:], model, progress=False, **options)

    def by_session(name, ours, theirs):
        sd = case[name]["sd"][:].reshape(len(fits), -1)
        miss = fits.arrays[f"{name}/{ours}"].reshape(sd.shape) - case[name][theirs][:].reshape(
            sd.shape
        )
        return np.abs(miss).mean(axis=1) / sd.mean(axis=1)

    means = by_session("probability", "mean", "mean")
    ends = by_session("probability", "lower", "q025"), by_session("probability", "upper", "q975")
    errors = (
        means.mean(),
        means.max(),
        np.mean(ends),
        by_session("precision", "mean", "mean").mean(),
    )
    return dict(zip(NUTS_LIMITS, errors, strict=True))


def evidence_errors(model, sessions, trials, points, seed, **options):
    """Each session's log evidence less the exact one's, and that difference's stated error."""
    data = fastvb.simulate(model, sessions=sessions, trials=trials, seed=seed, progress=False)
    fits = fastvb.fit(data, model, seed=seed, progress=False, **options)
    guides = fastvb.fit(
        data, model, seed=seed + 1, draws=256, keep="parameters", progress=False, **options
    )
    exact = [evidence.weigh(model, each.choices, points, each.draws) for each in guides]
    errors = fits.log_evidence - [each.log_evidence[-1] for each in exact]
    return errors, np.hypot(fits.log_evidence_error, [each.error for each in exact])

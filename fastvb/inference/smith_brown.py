"""Around the EM's kernel: what it can fit, and the curves that follow from its normal states."""

import numpy as np

from fastvb.errors import ModelError
from fastvb.fields import Arrays
from fastvb.kernels import layout
from fastvb.model.specification import Model
from fastvb.settings import Settings

# Evenly spaced normal scores: unlike Gauss-Hermite's, they stay accurate for a wide state.
_SCORES = np.linspace(-6, 6, 81)
_WEIGHTS = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()


def own_model(model: Model, settings: Settings) -> Model:
    """What the kernel takes in place of `model`, whose priors do not apply."""
    if model.choices != 2:
        raise ModelError(
            f"The method em fits two choices, and there are {model.choices}. Fit correct against "
            "error (a column of 0/1 scores as --choice, with --chance), or use the default method."
        )
    return Model(choices=2) if settings.start == "free" else Model(choices=2, initial=0.0)


def check_model(model: Model, settings: Settings) -> None:
    """Refuse a user's model rather than ignore it."""
    own_model(model, settings)
    if model != Model(choices=2):
        raise ModelError(
            "A model does not apply to the method em, which has no priors. Leave out --model and "
            "--preset (its options are --chance and --start), or use the default method."
        )


def curves(out: layout.Outputs, data: layout.Sequences, options: layout.Options) -> Arrays:
    """Each choice's probability. Smith and Brown's published curve is the median."""
    from scipy.special import expit  # slow to import

    sign = np.repeat(np.where(data.correct == 0, -1, 1), np.diff(data.offsets))
    centre = sign * (options.chance_logit + out.state[layout.MEAN].astype(float))
    centre, sd = np.column_stack([-centre, centre]), out.state[layout.SD, :, None].astype(float)
    ends = expit(centre + sd * options.tails[:, :2, None, None])
    narrowest = np.diff(ends, axis=1).argmin(axis=0)[None]
    lower, upper = np.take_along_axis(ends, narrowest, axis=0)[0]
    mean = sum(weight * expit(centre + sd * z) for z, weight in zip(_SCORES, _WEIGHTS, strict=True))
    named = {"mean": mean, "median": expit(centre), "lower": lower, "upper": upper}
    return {f"probability/{name}": values for name, values in named.items()}

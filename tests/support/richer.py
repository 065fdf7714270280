"""Two models that between them have every kind of part."""

from fastvb import Coupling, Covariate, Days, Model, Signal, Stimuli

TONE, RT = Covariate("tone"), Signal("rt", "lognormal", deadline=3.0)
SIGNALS = Model(choices=2, reference=0, covariates=[TONE], signals=[RT], days=Days("day"))
COUPLED = Model(
    choices=2,
    states="per_stimulus",
    stimuli=Stimuli("cue", ["a", "$b"], [0, 1]),
    coupling=Coupling(),
)

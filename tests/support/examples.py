"""How many examples Hypothesis tries."""

from hypothesis import settings

quick = settings(derandomize=True, max_examples=60, deadline=None)

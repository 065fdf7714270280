"""Value types: a model, its priors, and the table of its parameters."""

"""q(parameters) q(states | parameters): a Kalman recursion for each drawn parameter set."""

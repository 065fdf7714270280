"""The paper's variational Bayes: q(states) q(transition) q(precision) q(each pair)."""

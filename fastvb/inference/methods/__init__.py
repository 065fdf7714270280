"""A module for each of `fastvb.methods.METHODS`, whose `fit` takes a `Problem`."""

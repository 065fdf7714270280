"""Filters integrate the states out, for a parameter set in each lane."""

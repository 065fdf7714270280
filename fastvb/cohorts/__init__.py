"""Sequences that share their parameters, and populations of subjects. Arrays in, arrays out."""

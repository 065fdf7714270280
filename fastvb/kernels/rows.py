"""The numbers that a model's structure and the kernels must agree on. Importing this is instant."""

PRECISION, INITIAL, RETENTION, DRIFT, SLOPES = range(5)  # rows of a parameter vector
KEEPS_SIGN, CHANGES_SIGN, IS_SLOPE = range(3)  # what flipping a scalar state does to a row
ZERO, ONE = -1, -2  # constants, in place of a row
ONES, NEW_DAY = range(2)  # the first of `Sequences.columns`
UNKNOWN = -1  # a missed choice, or no known correct one

"""Vector states: the same stages as the scalar filter, with matrices of Lanes."""

"""Monte Carlo for a log density, a point in each lane. They know nothing of the model."""

"""Any model with one state: a Kalman filter that also carries the state's skew."""

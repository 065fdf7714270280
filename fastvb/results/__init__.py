"""`Fits`, and what is computed from it: draws, predictions, answers, tables and exports."""

"""What is worked out from a fit: draws, predictions, answers, tables and exports."""

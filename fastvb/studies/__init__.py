"""Recovery studies, and the comparison of fits by their evidence."""

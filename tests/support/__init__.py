"""What several test files, the scripts and the benchmark share."""

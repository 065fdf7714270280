"""Long statistical checks. Run each from the repository's root, as `python -m scripts.NAME`."""

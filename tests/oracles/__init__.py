"""Slow, obvious versions of the mathematics. They share no code with the engine."""

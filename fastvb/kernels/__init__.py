"""Compiled functions on preallocated arrays."""

"""Vectors, elementary functions, random numbers, compiling and the one parallel loop."""

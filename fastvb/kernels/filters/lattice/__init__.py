"""A random walk seen only through the choices: its density on a lattice of states."""

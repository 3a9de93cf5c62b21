"""Isolation Forests: packed trees, numba kernels and ExIFFI."""

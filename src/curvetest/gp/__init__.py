"""Gaussian-process numerics on plain arrays."""

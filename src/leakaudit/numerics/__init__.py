"""Numerical kernels with no knowledge of audits."""

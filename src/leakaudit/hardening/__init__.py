"""Hardening a model within a budget of utility, and attacking it again."""

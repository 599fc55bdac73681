"""Faster ways to train shadows, each for the settings that it reproduces."""

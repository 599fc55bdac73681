"""Adapters: what the rest of the package needs to know about a model and its inputs."""

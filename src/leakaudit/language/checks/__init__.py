"""A module for each check: `measure` gives its typed result, and `describe` puts that in words."""

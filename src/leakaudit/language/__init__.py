"""Memorization and extraction in language models, and ways to reduce them."""

import lazy_loader as _lazy

# The names in __init__.pyi load on first use, so each command waits only for what it needs.
__getattr__, __dir__, __all__ = _lazy.attach_stub(__name__, __file__)

"""Rewriting a fitted model so that its file says less about its training rows."""

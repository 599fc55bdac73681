"""Attackers who don't have the audited records: what they can gather, and how they compare."""

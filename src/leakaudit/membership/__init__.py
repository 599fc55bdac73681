"""Membership inference: does a model give away who was in its training data?"""

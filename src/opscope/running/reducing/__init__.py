"""Shrinking a model for as long as something still fails on it."""

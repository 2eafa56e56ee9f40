"""Matches two models, and explains the rest as rewrites and changes."""

"""Finds long runs of equal blocks before anything else is analysed, and leaves most of them out."""

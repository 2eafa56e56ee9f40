"""Decides everything that is visible, once. Writers only paint it."""

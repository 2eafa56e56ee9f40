"""Puts OLD's ops back into NEW in the fewest places with which it is good enough."""

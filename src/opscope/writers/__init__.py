"""Paints a scene in one format or another. No writer knows about input formats or styles."""

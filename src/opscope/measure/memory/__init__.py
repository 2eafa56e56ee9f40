"""What is in memory at each moment of a run, and what recomputing would change."""

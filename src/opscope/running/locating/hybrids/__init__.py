"""Models that take some pieces from NEW and the rest from OLD, which show what each piece does."""

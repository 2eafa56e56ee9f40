"""Questions about a model's structure. Nothing here decides how anything looks."""

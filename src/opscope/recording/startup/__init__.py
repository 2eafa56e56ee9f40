"""The folder that `opscope record` puts on the `PYTHONPATH` of a command and its children."""

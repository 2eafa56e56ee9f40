"""Changes one thing in a real file, below the reader, and checks that opscope sees it.

    python -m tools.mutation [-n COUNT] [--seed SEED] [FORMAT...]

`diff` must find a difference, refuse the file or warn, unless the place is on the
format's list of what does not matter. If the change is in one block of a repeat, that block must
stand out. Each module in `formats/` has a list `TARGETS`; the tests run a few mutations of each.
"""

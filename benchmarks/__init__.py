"""opscope beside its peers, in one run. See docs/benchmarks.md."""

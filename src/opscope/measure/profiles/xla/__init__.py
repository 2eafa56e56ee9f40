"""XLA's trace, which `jax.profiler.trace` writes, and the op profile that XProf makes of it."""

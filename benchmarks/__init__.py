"""madc against independent baselines, side by side. Run with `python -m benchmarks`."""

"""Speed, measured beside the fastest peers in one run. `python -m benchmarks --help` lists the suites."""

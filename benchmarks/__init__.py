"""Measurements of speed, memory and reliability. `python -m benchmarks --help` lists them."""

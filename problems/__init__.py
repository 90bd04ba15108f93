"""Programs to read and run. The four core ones use plain CVXPY and nothing from kernelopt."""

"""Functions of two rows, such as kernels, and the matrices of their values on every pair."""

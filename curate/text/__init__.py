"""Numba kernels over Arrow's UTF-8 buffers. Import them where they are used: Numba is slow to load."""

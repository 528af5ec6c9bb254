"""The corpus-wide halves of steps: emit keys from every piece, resolve them by partition, apply the result."""

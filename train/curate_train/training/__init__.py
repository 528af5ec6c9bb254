"""One training run: its hardware, optimiser, loop and files."""

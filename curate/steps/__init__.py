"""The steps of a pipeline, one family to a module. A module imports its kernels and models only when they run."""

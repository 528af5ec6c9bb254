"""Inputs as Arrow tables: `discovery` finds the files, and `units` cuts them into pieces of work and reads those."""

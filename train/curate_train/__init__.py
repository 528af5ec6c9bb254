"""Proxy training on curate mixtures: the model, the loop, scoring and search."""

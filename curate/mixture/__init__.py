"""Mixtures: which tokens a training run reads, in which order.

spec       the YAML file, with `extends` and overrides applied
sources    what each source holds: a corpus, a slice of one, token files, or only a size
slices     `where` and `upsample`, counted once for each corpus
segments   a shard or a token file, opened
weights    each stage's shares, from numbers, groups and rules, and the limits that `max_epochs` sets them
schedule   position in the run -> source, and the how-manieth sequence of that source
order      sequence of a source -> token positions in it
stream     token positions -> rows of ids
plan       tokens and epochs, for people to read
mixture    the public class that joins these
"""

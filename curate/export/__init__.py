"""Corpora, mixtures and trained models in other tools' formats. `curate.export_as` is the way in."""

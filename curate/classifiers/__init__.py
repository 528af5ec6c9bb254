"""Quality scorers: our own linear model and its training, fastText models, and Hub sequence classifiers."""

# FineWeb, then only what its educational classifier rates 3 or more of 5 (Penedo and others, 2024).
#   curate run fineweb-edu --input crawl/ --out corpora/edu
#
# The classifier is a 440 MB download, needs the `transformers` extra, and is slow without a GPU. For a fast one,
# see docs/classifiers.md, and set classify.model and classify.min_score.
#
# Departures from the published recipe: those that the fineweb preset lists.
steps:
  - url_filter
  - extract
  - language: {keep: [en]}
  - gopher_repetition
  - gopher_quality
  - c4
  - fineweb_quality
  - exact_dedup
  - minhash
  - pii
  - classify:
      model: HuggingFaceFW/fineweb-edu-classifier
      column: edu
      min_score: 2.5                               # rounds to 3. With null, all stay and a mixture can slice by `edu`
  - split: {validation: 0.01}
  - tokenize: {tokenizer: openai-community/gpt2}

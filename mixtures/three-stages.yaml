# Three stages: broad data first, scarce data late, then longer sequences.
tokens: 20M
sequence_length: 256
batch_tokens: 8192

# `tokens` is a size to plan with while the corpus is not yet built.
sources:
  web:  {path: corpora/web, tokens: 10M}
  code: {path: corpora/code, tokens: 4M}
  math: {path: corpora/math, tokens: 2M}
  # A slice of existing shards. Its epochs and web's add up for the documents that they share.
  long: {path: corpora/web, where: "n_tokens >= 2048", tokens: 4M}

# A group takes one weight and shares it out: by size if it is a list, else as {source: weight}.
groups:
  technical: [code, math]

stages:
  - {name: stable, tokens: 75%, weights: {web: 85%, technical: 15%}}
  - {name: anneal, tokens: 20%, weights: {web: 50%, code: 25%, math: 25%}}
  - {name: long-context, tokens: 5%, sequence_length: 2048, weights: {long: 70%, code: 30%}}

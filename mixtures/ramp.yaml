# A ramp: the weights move in a straight line from one stage's to the next, with no jump.
tokens: 20M
sequence_length: 256
batch_tokens: 8192

# `tokens` is a size to plan with while the corpus is not yet built.
sources:
  web:  {path: corpora/web, tokens: 10M}
  code: {path: corpora/code, tokens: 4M}

stages:
  - {name: early, tokens: 40%, weights: {web: 95, code: 5}}
  # The ramp opens its stage and, like `tokens`, is a part of the whole run: this one goes from 40% to 80%.
  - {name: late, tokens: 60%, ramp: 40%, weights: {web: 50, code: 50}}

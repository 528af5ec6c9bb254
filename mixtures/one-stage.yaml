# One stage: the same weights from the first step to the last.
tokens: 20M              # the length of the run
sequence_length: 256
batch_tokens: 8192       # the global batch, however many GPUs share it
seed: 0
max_epochs: 4            # refuse a plan that reads any document more often

# A path is relative to this file, and `web: corpora/web` is enough.
# `tokens` is a size to plan with while the corpus is not yet built.
sources:
  web:  {path: corpora/web, tokens: 10M}
  code: {path: corpora/code, tokens: 4M}

# Shares of the tokens. In place of numbers: natural, uniform, unimax or {temperature: 2}.
weights: {web: 85, code: 15}

# Half web and half code throughout. The other mixtures extend this file.
#   curate plan balanced.yaml
tokens: 160k                  # a few seconds of training; try 2M
sequence_length: 128
batch_tokens: 1024
sources:
  web: corpora/web
  code: corpora/code
weights: {web: 50, code: 50}
train: {eval_bytes: 40k}

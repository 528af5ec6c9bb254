# A quality-threshold ablation: does a stricter cut pay for the repetition that it brings?
# It needs a corpus with an `edu` column, such as the fineweb-edu pipeline builds. Nothing is tokenized again.
#
# Each other threshold is a file of three lines, and `curate score` ranks them:
#
#     extends: quality-threshold
#     sources:
#       good: {where: "edu >= 4"}
tokens: 10M
sequence_length: 256
batch_tokens: 8192

# `tokens` is a size to plan with while the corpus is not yet built.
sources:
  good: {path: corpora/web, where: "edu >= 3", tokens: 3M}
  code: {path: corpora/code, tokens: 4M}

weights: {good: 85, code: 15}

# Every threshold is judged on the same held-out text, which `where` does not cut.
evals: [corpora/web, corpora/code]

# An annealing ablation: is a scarce source worth having? Give it 60% of the anneal, and compare with the baseline:
#
#     curate score three-stages.yaml annealing.yaml --out score
#
# The stages before the anneal are the baseline's, batch for batch, so the two runs share that training.
extends: three-stages    # three-stages.yaml beside this file, or else the preset
stages:
  anneal: {weights: {web: 34, technical: 6, math: 60}}    # 40% of the stable stage's mix, and 60% candidate

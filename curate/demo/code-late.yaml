# As much code as in balanced.yaml, with most of it at the end.
extends: balanced.yaml
stages:
  - {name: early, tokens: 60%, weights: {web: 75, code: 25}}
  - {name: late, tokens: 40%, weights: {web: 12.5, code: 87.5}}

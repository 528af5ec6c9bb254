# Hardly any code.
extends: balanced.yaml
weights: {web: 97, code: 3}

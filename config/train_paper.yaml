# The schedule of Li et al., section IV-B: vpr train DATA --config config/train_paper.yaml
# For their backbone too, add: --set sce.backbone=cct --set sce.weights=FILE
train:
  learning_rate: 0.05
  decay: 0.3
  decay_epochs: 5
  momentum: 0.9
  weight_decay: 0.001
  rerank_learning_rate: 0.0005
  rerank_epochs: 5
  patience: 3
  # The paper gives none of these.
  epochs: 30
  steps: 300
  margin: 0.1

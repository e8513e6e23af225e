# vpr map build SOURCE --out MAP --techniques megaloc,hog --config config/models.yaml
# Using one of these downloads and runs its authors' code, which needs torchvision.
megaloc:
  type: model
  hub: gmberton/MegaLoc
  entry: get_trained_model

boq:
  type: model
  hub: amaralibey/bag-of-queries
  entry: get_trained_boq
  arguments: {backbone_name: dinov2, output_dim: 12288}

image:
  type: model
  hub: Lu-Feng/ImAge
  entry: ImAge
  # For training only. Version 5 of transformers no longer has the last.
  unused_imports: [faiss, transformers, transformers.utils.fx]

# What the demo changes in params.yaml.
matte: {model: dinov2}
saliency: {model: dinov2}
intra: {batch_size: 32, epochs: 25}
inter: {batch_size: 64, epochs: 25, learning_rate: 3.0e-4}
methods:
  # A small backbone in place of these baselines' large ones. The tables say so.
  nice: &small
    embedding: {backbone: ViT-B-32-openai}
    intra: &short {batch_size: 64, epochs: 8}
    inter: *short
  nice-g: *small
  atm-s:
    embedding: {backbone: ViT-B-32-openai}
    intra: {epochs: 3}
    inter: {epochs: 2}
experiments:
  # Smaller grids. Those that have many runs also train for fewer epochs.
  table-3: {grid: {channels: [F, O, OP]}, settings: &brief {intra: {epochs: 6}, inter: {epochs: 5}}}
  table-5: {grid: {channels: [F, OP]}, settings: *brief}
  table-6: {grid: {fixations.guidance: [none, saliency], fixations.count: [3]}, settings: *brief}
  table-7: {grid: {embedding.backbone: [RN50, ViT-B-32-openai]}, settings: *brief}
  figure-4: {settings: *brief}
  figure-5: {grid: {fixations.count: [1, 3]}, settings: *brief}
  figure-7:
    grid: {embedding.backbone: [RN50, ViT-B-32-openai], encoder: [eegproject, tsconv, shallownet]}
    settings: *brief
  figure-10: {grid: {fixations.guidance: [none, saliency], fixations.sampler: [random, sas]}, settings: *brief}
  figure-13: {settings: *brief}
  figure-time-windows: {settings: *brief}
  simon-paper: {settings: *brief}
  control-selection: {settings: {inter: {epochs: 12}}}

# What the demo changes in params.yaml.
matte: {model: dinov2}
saliency: {model: dinov2}
intra: {batch_size: 32, epochs: 25}
inter: {batch_size: 64, epochs: 25, learning_rate: 3.0e-4}
methods:
  # Small backbones, fewer views and shorter training. The tables say so.
  nice: &small
    embedding: {backbone: ViT-B-32-openai}
    intra: {channels: OP, window: [0, 0.4], batch_size: 64, learning_rate: 1.0e-3, epochs: 20}
    inter: {channels: OP, window: [0, 0.4], batch_size: 64, learning_rate: 1.0e-3, epochs: 10}
  nice-g: *small
  atm-s:
    embedding: {backbone: ViT-B-32-openai}
    intra: {channels: OP, window: [0, 0.4], learning_rate: 1.0e-3, epochs: 4}
    inter: {channels: OP, window: [0, 0.4], learning_rate: 1.0e-3, epochs: 2}
  vanilla: &quick
    intra: &short {batch_size: 64, epochs: 8}
    inter: &shorter {batch_size: 64, epochs: 5, learning_rate: 3.0e-4}
  ubp: *quick
  neurobridge: *quick
  simon-paper: *quick
  shuffled-labels: *quick
  mid-layer: *quick
  multi-blur:
    embedding: {views: [sharp, blur 15, blur 31]}
    intra: &longer {channels: OP, batch_size: 64, epochs: 20}
    inter: &long {channels: OP, batch_size: 64, epochs: 10}
  layer-mix: {embedding: {backbone: ViT-B-32-openai}, alignment: {mmd_epochs: 2}, intra: *short, inter: *shorter}
  patch-adapter: {embedding: {backbone: ViT-B-32-openai, layer: 5}, intra: {epochs: 3}, inter: {epochs: 2}}
  simon-blurs: {embedding: {views: [foveated, sharp, blur 15, blur 31]}, intra: *longer, inter: *long}
  simon-layers: {embedding: {backbone: ViT-B-32-openai, views: [foveated]}, intra: *short, inter: *shorter}
calibration: {epochs: 4}
experiments:
  # Smaller grids. Those that have many runs also train for fewer epochs.
  table-3: {grid: {channels: [F, OP]}, settings: &brief {intra: *short, inter: *shorter}}
  table-5: {grid: {channels: [F, OP]}, settings: *brief}
  table-6: {grid: {fixations.guidance: [none, saliency], fixations.count: [3]}, settings: *brief}
  table-7: {grid: {embedding.backbone: [RN50, ViT-B-32-openai], method: [hyfi, simon]}, settings: *brief}
  figure-4: {settings: *brief}
  figure-5: {grid: {fixations.count: [1, 3]}, settings: *brief}
  figure-7:
    grid: {embedding.backbone: [RN50, ViT-B-32-openai], encoder: [eegproject, tsconv]}
    settings: *brief
  figure-10: {grid: {fixations.guidance: [none, saliency], fixations.sampler: [random, sas]}, settings: *brief}
  figure-13: {settings: *brief}
  figure-time-windows: {settings: *brief}
  simon-paper: {settings: *brief}
  control-selection: {settings: {inter: {epochs: 8}}}
  control-shuffled-labels: {settings: *brief}
  figure-calibration: {grid: {calibration.share: [0, 0.25, 1]}}

# A method is a few overrides of params.yaml. Its results are results/<method>/{intra,inter}/<subject>.json.
# docs/methods.md gives each one's source, and what differs from its authors' code.
# In YAML, `&name` labels a mapping, `*name` repeats it, and `<<: *name` repeats it with changes.

simon: {}

# The released code's stopping rule across subjects. It looks at the test images.
simon-released:
  inter: {selection: released}

# The equations as the paper prints them.
simon-paper:
  fixations: {start: centroid, candidate_step: 1}
  views: {background: composite}
  alignment: {geometry: lorentz-squared}

# A control that must score at chance.
shuffled-labels:
  intra: {shuffle_labels: true}
  inter: {shuffle_labels: true}

# The linear baseline, in closed form. It turns off whatever params.yaml may set that needs gradients.
ridge:
  embedding: {views: [sharp], pooling: mean}
  alignment:
    geometry: cosine
    combine: mean
    projector: none
    width: null
    shared_layer: false
    mmd_epochs: 0
    caption_weight: 0
    extra_losses: none
  intra: &ridge {encoder: ridge, residual_gain: 1, selection: last}
  inter: *ridge
  calibration: {share: 0}

# The paper's baselines.

hyfi:
  embedding: {views: [radial-blur 51, blur 31]}

vanilla:
  embedding: {views: [sharp]}
  alignment: &one-sided {geometry: one-sided, combine: mean, projector: none, scale: 2.72692, learn_scale: true}
  intra: {learning_rate: 1.0e-4}
  inter: &ubp-across {encoder: eegproject, channels: OP, learning_rate: 1.0e-5}

ubp:
  embedding: {views: [radial-blur 45, radial-blur 51, radial-blur 57]}
  alignment: {<<: *one-sided, combine: uncertainty}
  intra: {learning_rate: 1.0e-4}
  inter: *ubp-across

neurobridge:
  embedding: {views: [blur 15, noise 25, shrink 10, mosaic 5]}
  alignment: {geometry: one-sided, combine: mean, width: 512, scale: 2.72692}
  intra: &neurobridge {learning_rate: 1.0e-4, smoothing: 0.3, selection: last, patience: null}
  inter: {<<: *neurobridge, encoder: tsconv-1x1}

nice: &nice
  embedding: {backbone: ViT-L-14-openai, views: [sharp]}
  alignment: {geometry: cosine, combine: mean, projector: none, scale: 14.28571}
  intra: &nice-training
    encoder: nice
    channels: ALL
    selection: held-out-loss
    patience: null
    epochs: 200
    batch_size: 1000
    learning_rate: 2.0e-4
    weight_decay: 0
    momentum: 0.5
  inter: *nice-training

nice-g:
  <<: *nice
  intra: {<<: *nice-training, encoder: nice-g}
  inter: {<<: *nice-training, encoder: nice-g}

atm-s:
  embedding: {backbone: ViT-H-14, views: [sharp]}
  alignment: {<<: *one-sided, scale: 2.65926, caption_weight: 0.01}
  intra: &atm-training
    encoder: atm-s
    channels: ALL
    average_trials: false
    selection: held-out
    patience: null
    epochs: 40
    batch_size: 64
    learning_rate: 3.0e-4
    weight_decay: 0.01
  inter: *atm-training

# Later recipes.

mid-layer:
  embedding: {views: [sharp], layer: auto}
  alignment: &projected {geometry: cosine, combine: mean, width: 512, scale: 14.28571}
  intra: {learning_rate: 1.0e-4}
  inter: &on-op {encoder: eegproject, channels: OP, learning_rate: 1.0e-4}

multi-blur:
  embedding:
    views: [sharp, blur 3, blur 9, blur 15, blur 21, blur 27, blur 33, blur 39, blur 45, blur 51, blur 57, blur 63]
  alignment: &blur-bank {geometry: one-sided, combine: feature-mixture, projector: mlp, scale: 1}
  intra: &blur-training
    encoder: spatial-mlp
    channels: ALL
    selection: last
    patience: null
    epochs: 150
    learning_rate: 1.0e-3
    weight_decay: 0.01
  inter: {<<: *blur-training, epochs: 50}

layer-mix:
  embedding: {backbone: ViT-B-32, views: [sharp], layer: [0.44, 0.53, 0.62, 0.71, 0.8]}
  alignment: &layer-bank
    {geometry: one-sided, combine: mixture, width: 512, scale: 2.72692, shared_layer: true, mmd_epochs: 20}
  intra: {<<: *neurobridge, batch_size: 512, epochs: 60}
  inter: {<<: *neurobridge, encoder: tsconv-1x1}

patch-adapter:
  embedding: {backbone: ViT-H-14, views: [sharp], layer: 11, pooling: grid}
  alignment: *projected
  intra: {learning_rate: 1.0e-4, window: [0, 0.7]}
  inter: *on-op

# This project's own design, which is unmeasured on real recordings.

simon-plus:
  ensemble: [simon-blurs, simon-layers]

simon-blurs:
  embedding: {views: [foveated, sharp, blur 15, blur 31, blur 63]}
  alignment: *blur-bank
  intra: {<<: *blur-training, patience: 30}
  inter: {<<: *blur-training, epochs: 50, patience: 10, positives: 3, mixing: 0.5}
  candidates: {window: [[0, 0.7], [0, 1]]}

simon-layers:
  embedding: {backbone: ViT-B-32, views: [foveated, blur 15]}
  alignment: {<<: *layer-bank, mmd_epochs: 0}
  intra: {learning_rate: 1.0e-4, smoothing: 0.3, batch_size: 512, epochs: 60, patience: 10}
  inter: {learning_rate: 1.0e-4, smoothing: 0.3, patience: 10, positives: 3, mixing: 0.5}
  candidates: {embedding.layer: [[0.25, 0.42, 0.58], [0.5, 0.67, 0.83]]}

# A method is a few overrides of params.yaml. Its results are results/<method>/{intra,inter}/<subject>.json.
# docs/methods.md gives each one's source, and what differs from its authors' code.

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

# Every setting, at its default. docs/settings.md explains them. Any key may be left out, but
# `dvc exp run -S` changes only those that are written here.

dataset:
  name: things-eeg2  # or things-eeg2-preprocessed; your own are recordings or bids

# A list such as [sub-01, sub-02]. null: those that you put in data/inputs/, or else all ten.
subjects: null

epochs:
  train_repetitions: auto  # trials kept of each image in each session; auto is 2 of THINGS-EEG2, or else all
  test_repetitions: auto  # likewise, with 20
  window: [0.0, 1.0]  # the seconds that are kept after each onset
  select_channels_first: false  # true whitens only the channels that the encoder reads

matte:
  model: birefnet  # birefnet, or the lighter dinov2
  weights: null  # a local checkpoint; null downloads the published one
  size: 1024  # BiRefNet's input, in pixels

saliency:
  model: sum  # sum or dinov2
  weights: null

fixations:
  count: 3
  guidance: saliency  # and the foreground; or foreground alone, or none
  sampler: sas  # or random, ring, centre, non-salient
  start: peak  # of the saliency; or its centroid
  threshold: 0.5  # the foreground is where the matte exceeds this
  saliency_exponent: 0.5  # how much saliency counts against distance
  candidate_step: 4  # every nth foreground pixel is a candidate

views:  # blurs are standard deviations in pixels
  background: graded  # or composite, as the paper prints it
  background_blur: 0.5
  feather: 4.0  # softens the matte's edge
  periphery_blur: 2.0
  falloff: 1.2  # the power of the distance from the fixation

embedding:
  backbone: RN50  # or RN101, ViT-B-32, ViT-B-16, ViT-L-14, ViT-H-14 and others
  weights: null
  views: [foveated, blur 31]  # what the backbone is shown of each image
  layer: output  # or a number from 1, a fraction of the depth, a list of them, or auto
  pooling: mean  # of a layer's patches; grid keeps them, for a trained adapter

alignment:
  geometry: lorentz  # or lorentz-squared, cosine, one-sided
  combine: interpolate  # how the views become one target; or mean, uncertainty, mixture, feature-mixture
  projector: linear  # of the image side; or mlp, none
  width: null  # of a space that both sides are projected to; null is the embedding's own
  shared_layer: false  # one more linear layer, which both sides pass through
  mmd_epochs: 0  # first epochs that also match the two sides' distributions
  scale: 100.00295  # of the logits
  learn_scale: false
  caption_weight: 0.0  # the share of the loss that goes to the concept's name

intra:  # train and test on one subject
  encoder: eegproject  # or gated-eegproject, tsconv, shallownet, deepnet, eegnet, tsconv-1x1, nice, nice-g, atm-s, spatial-mlp
  encoder_options: {}  # for an encoder of your own, given as package.module:Class
  residual_gain: 1.0  # gated-eegproject only
  channels: OP  # or O, P, T, C, F, OPT, OPCT, ALL, or a list of electrodes
  window: null  # the seconds that the encoder reads; null is all of epochs.window
  average_trials: true  # false trains on single trials
  smoothing: 0.0  # the chance that a training channel is smoothed
  mixing: 0.0  # the chance that a response is mixed with another to the same image
  positives: 1  # responses to one image that share a batch, and all count as matches
  selection: last  # or held-out, held-out-loss, released
  patience: 5  # epochs without a gain before training stops; null never stops early
  epochs: 50
  batch_size: 1024
  learning_rate: 3.0e-4
  weight_decay: 1.0e-4
  momentum: 0.9
  shuffle_labels: false

inter:  # train on all other subjects; nothing is inherited from intra
  encoder: tsconv
  encoder_options: {}
  residual_gain: 1.0
  channels: ALL
  window: null
  average_trials: true
  smoothing: 0.0
  mixing: 0.0
  positives: 1
  selection: held-out  # released leaks the test images, and is for reproduction only
  patience: 5
  epochs: 50
  batch_size: 1024
  learning_rate: 3.0e-5
  weight_decay: 1.0e-4
  momentum: 0.9
  shuffle_labels: false

calibration:  # tunes an inter-subject model on the new subject
  share: 0.0  # of their training images
  epochs: 20
  learning_rate: 1.0e-4

candidates: {}  # values to choose among on held-out concepts, such as {learning_rate: [1.0e-4, 3.0e-4]}
ensemble: []  # methods whose standardised scores are averaged

seed: 42
precision: auto  # bfloat16 where the hardware has it; or float32

seeds: 1  # of each run in the paper's tables: how many, counted up from `seed`, or a list
leave_out: []  # tables, figures, methods or backbones that the paper does without; [paper] for all

force: {}  # any of the above, applied after a method's overrides
methods: {}  # your own, such as {one-fixation: {fixations: {count: 1}}}
experiments: {}  # your own tables and figures, and changes to the paper's

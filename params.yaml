# Every setting, at its default. docs/settings.md explains them. Any key may be left out, but
# `dvc exp run -S` changes only those that are written here.

dataset:
  name: things-eeg2  # or things-eeg2-preprocessed

# A list such as [sub-01, sub-02]. null: those that you put in data/inputs/, or else all ten.
subjects: null

epochs:
  train_repetitions: 2  # trials kept of each image in each session; null keeps all
  test_repetitions: 20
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
  threshold: 0.5  # the foreground is where the matte exceeds this
  saliency_exponent: 0.5  # how much saliency counts against distance
  candidate_step: 4  # every nth foreground pixel is a candidate

views:  # blurs are standard deviations in pixels
  background_blur: 0.5
  feather: 4.0  # softens the matte's edge
  periphery_blur: 2.0
  falloff: 1.2  # the power of the distance from the fixation

embedding:
  backbone: RN50  # or RN101, ViT-B-32, ViT-B-32-openai, ViT-B-16, ViT-L-14, ViT-H-14, ViT-g-14, ViT-bigG-14
  weights: null
  perceptual_kernel: 31  # the blur of the perceptual view, in pixels

intra:  # train and test on one subject
  encoder: eegproject  # or gated-eegproject, tsconv, shallownet, deepnet, eegnet
  residual_gain: 1.0  # gated-eegproject only
  channels: OP  # or O, P, T, C, F, OPT, OPCT, ALL, or a list of electrodes
  selection: last  # or held-out, released
  epochs: 50
  batch_size: 1024
  learning_rate: 3.0e-4
  weight_decay: 1.0e-4
  shuffle_labels: false

inter:  # train on all other subjects; nothing is inherited from intra
  encoder: tsconv
  residual_gain: 1.0
  channels: ALL
  selection: held-out  # released leaks the test images, and is for reproduction only
  epochs: 50
  batch_size: 1024
  learning_rate: 3.0e-5
  weight_decay: 1.0e-4
  shuffle_labels: false

seed: 42
precision: auto  # bfloat16 where the hardware has it; or float32

force: {}  # any of the above, applied after a method's overrides
methods: {}  # your own, such as {one-fixation: {fixations: {count: 1}}}

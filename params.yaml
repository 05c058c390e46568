# Every setting, at its default. docs/settings.md says more about each. Any key may be left out, but
# `dvc exp run -S` changes only those that are written here.

# These settings say which data are read. All keys but `name` are for your own recordings.
dataset:
  # The data set is `things-eeg2` or `things-eeg2-preprocessed`, or your own as `recordings` or `bids`.
  name: things-eeg2
  # If your events give no train and test split, cross-validation uses this many folds.
  folds: 5
  # This says what your table of events calls each column, as in `{image: stimname}`.
  columns: {}
  # Only the rows with these values are trials, as in `{trial_type: [Famous]}`.
  select: {}
  # One of MNE's montages, such as `biosemi128`, places the electrodes. `null` takes the positions in the
  # files.
  montage: null
  # These channels are not read, as in `[M1, M2]`.
  ignore_channels: []
  # These arguments are passed to MNE's reader, as in `{data_format: int32}`.
  reader_options: {}

# These subjects are used, as in `[sub-01, sub-02]`. `null` means those that you put in `data/inputs/`, or all
# ten of THINGS-EEG2 if you put none.
subjects: null

# These settings say how the recordings are cut into epochs, cleaned and whitened.
epochs:
  # This many trials of each training image are kept in each session. `null` keeps all. `auto` keeps 2 of
  # `things-eeg2`, and all of other data.
  train_repetitions: auto
  # This is the same for test images, where `auto` keeps 20 of `things-eeg2`.
  test_repetitions: auto
  # An epoch starts and stops at these seconds after the image's onset.
  window: [0.0, 1.0]
  # `true` whitens only the channels that the encoder reads.
  select_channels_first: false
  # The pass band is `[low, high]` in Hz, or `null` for no filter. `auto` filters your own recordings, and
  # leaves THINGS-EEG2 alone.
  filter: auto
  # An epoch is dropped above this peak-to-peak amplitude in microvolts, or never with `null`. `auto` fits
  # limits to your own recordings, and leaves THINGS-EEG2 alone.
  reject: auto
  # `drop` leaves out training epochs that overlap a test epoch. With `keep`, every result says so.
  overlapping: drop

# The matte is a map from 0 to 1 that separates an image's object from its background.
matte:
  # Mattes come from `birefnet`, from the lighter `dinov2`, or from your own `module:name`.
  model: birefnet
  # This is the path from the workspace to a checkpoint of that network. `null` downloads the published one.
  weights: null
  # BiRefNet sees the image at this size in pixels, which is a multiple of 32.
  size: 1024

# The saliency map predicts where people look in an image.
saliency:
  # Saliency maps come from `sum`, from the lighter `dinov2`, or from your own `module:name`.
  model: sum
  # This is a checkpoint of that network, as for `matte.weights`.
  weights: null

# Fixations are the points of an image at which a simulated eye looks.
fixations:
  # Each image gets this many fixations, and one foveated view for each.
  count: 3
  # Fixations are steered by `saliency` within the foreground, by the `foreground` alone, or by `none`.
  guidance: saliency
  # Fixations are placed by `sas`, `random`, `ring`, `centre`, `non-salient`, or your own `module:name`.
  sampler: sas
  # The first fixation is at the saliency map's `peak`, or at its `centroid`.
  start: peak
  # The foreground is where the matte exceeds this value.
  threshold: 0.5
  # The higher this is, the more saliency counts against distance from the earlier fixations.
  saliency_exponent: 0.5
  # Only one in this many pixels of the foreground can become a fixation.
  candidate_step: 4

# A foveated view is sharp at its fixation, and blurred further out. Blurs are Gaussian SDs in pixels.
views:
  # The background's blur is `graded` as in the released code, or `composite` as the paper prints it.
  background: graded
  # The background is blurred by this much. 0 is no blur.
  background_blur: 0.5
  # The matte's edge is softened by this much.
  feather: 4.0
  # Far from the fixation, the image is blurred by this much. 0 is no blur.
  periphery_blur: 2.0
  # The blur grows with the distance from the fixation, raised to this power.
  falloff: 1.2

# A pretrained image network, the backbone, turns each view of an image into a vector: its embedding.
embedding:
  # The backbone is a network such as `RN50`, `ViT-H-14` or `dinov2-base`, your own `module:Class`, or the
  # path of a `.npz` file of features.
  backbone: RN50
  # This is a checkpoint of that backbone, as for `matte.weights`.
  weights: null
  # The backbone is shown these versions of each image. One can be your own `module:name`.
  views: [foveated, blur 31]
  # Embeddings are read from the backbone's `output`, from a layer's number or a fraction of the depth, or
  # from a list of these. `auto` chooses one.
  layer: output
  # A layer has a vector for each patch of the image. `mean` averages them, and `grid` keeps them.
  pooling: mean

# EEG and images are compared in one space, where the loss draws each response to its image.
alignment:
  # Distance is measured as `lorentz`, `lorentz-squared`, `cosine` or `one-sided`.
  geometry: lorentz
  # An image's embeddings become one target by `interpolate`, `mean`, `uncertainty`, `mixture` or
  # `feature-mixture`.
  combine: interpolate
  # Image embeddings pass through a trained `linear` layer, a small network (`mlp`), or `none`.
  projector: linear
  # EEG and images are both projected to this many dimensions. `null` keeps the embedding's own.
  width: null
  # `true` adds one linear layer that both EEG and images pass through.
  shared_layer: false
  # For this many training epochs at the start, the distributions of EEG and images are matched too.
  mmd_epochs: 0
  # Similarities are multiplied by this to give the logits of the loss.
  scale: 100.00295
  # `true` learns the scale, starting from that value.
  learn_scale: false
  # This share of the loss matches the EEG to a sentence that names the image's concept.
  caption_weight: 0.0
  # Further terms are added to the loss, each with its weight, as in `{"ideas:rsa": 0.1}`.
  extra_losses: {}

# These settings train a model on one subject's EEG, to test it on that subject.
intra:
  # The network that reads the EEG is `eegproject`, `gated-eegproject`, `tsconv`, `shallownet`, `deepnet`,
  # `eegnet`, `tsconv-1x1`, `nice`, `nice-g`, `atm-s`, `spatial-mlp`, `ridge`, or your own as `module:Class`.
  encoder: eegproject
  # These arguments are passed to an encoder of your own.
  encoder_options: {}
  # This scales the residual branch of the encoder `gated-eegproject`.
  residual_gain: 1.0
  # The encoder reads a list of electrodes, or one of the groups `O`, `P`, `T`, `C`, `F`, `OP`, `OPT`, `OPCT`,
  # `ALL`.
  channels: OP
  # The encoder reads these seconds of an epoch, as in `[0, 0.7]`. `null` is all of `epochs.window`.
  window: null
  # An image's trials are averaged before training. `false` trains on single trials.
  average_trials: true
  # Each channel of each training response is smoothed in time with this probability.
  smoothing: 0.0
  # A training response is mixed with another response to its image with this probability.
  mixing: 0.0
  # This many responses to one image follow each other in a batch.
  positives: 1
  # The weights that are tested are the `last`, or the best by `held-out` rank or `held-out-loss`. `released`
  # leaks the test images under `inter`, and is for reproduction only.
  selection: last
  # Training stops after this many epochs without a gain. `null` never stops early. `auto` is 5 for
  # THINGS-EEG2.
  patience: auto
  # Training makes at most this many passes over the data. `auto` is 50 for THINGS-EEG2.
  epochs: auto
  # One step trains on this many pairs of a response and its image. `auto` is 1024 for THINGS-EEG2.
  batch_size: auto
  # This is the step size of the optimiser, AdamW.
  learning_rate: 3.0e-4
  # AdamW shrinks the weights towards zero with this strength.
  weight_decay: 1.0e-4
  # This is AdamW's first beta, which smooths the gradients.
  momentum: 0.9
  # `true` pairs the training responses with random images, as a control that should score at chance.
  shuffle_labels: false

# These train a model on all other subjects. The keys are as in `intra`, but no value is inherited.
inter:
  encoder: tsconv
  encoder_options: {}
  residual_gain: 1.0
  channels: ALL
  window: null
  average_trials: true
  smoothing: 0.0
  mixing: 0.0
  positives: 1
  selection: held-out
  patience: auto
  epochs: auto
  batch_size: auto
  learning_rate: 3.0e-5
  weight_decay: 1.0e-4
  momentum: 0.9
  shuffle_labels: false

# Calibration tunes a model trained on other subjects, with some of the new subject's own EEG.
calibration:
  # The model is tuned on this share of the new subject's training images. 0 turns calibration off.
  share: 0.0
  # The tuning makes this many passes over those images.
  epochs: 20
  # This is the optimiser's step size during the tuning.
  learning_rate: 1.0e-4

# A model is trained for each of these values, and the best on held-out concepts is tested, as in
# `{learning_rate: [1.0e-4, 3.0e-4]}`.
candidates: {}

# These methods are each trained, and their standardised scores are averaged.
ensemble: []

# This seeds the initial weights, the batches, dropout and the held-out concepts.
seed: 42

# `auto` computes in the faster bfloat16 where the hardware has it, and `float32` never does.
precision: auto

# Each run in a table or figure is repeated with this many seeds, counted up from `seed`, or with a list of
# seeds.
seeds: 1

# `true` makes `dvc repro` build the paper's tables and figures on your own recordings too.
whole_paper: false

# These tables, figures, methods, backbones or encoders are left out of the paper's experiments. `[paper]`
# leaves out all.
leave_out: []

# These settings are applied last, so that they hold for every method, as in `{intra: {epochs: 5}}`.
force: {}

# These are your own methods, and changes to the built-in ones, as in
# `{one-fixation: {fixations: {count: 1}}}`.
methods: {}

# These are your own tables and figures, and changes to the paper's.
experiments: {}

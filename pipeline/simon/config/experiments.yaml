# Each entry is results/paper/<name>.*, unless it names another `folder`. docs/paper.md explains the keys.
# A grid has both protocols unless it names one, and is of the method `simon` unless it varies that.

# The report of a lab's own study starts with this. It is no part of the paper.
verdicts:
  title: Each subject's result beside the linear baseline
  show: verdicts
  lab_only: true
  grid: {method: [simon, ridge]}
  seeds: 1

table-1:
  title: Retrieval accuracy of each subject
  grid:
    method: [nice, nice-g, atm-s, ubp, neurobridge, hyfi, simon]
  against: {method: simon}
  by_subject: true
  quoted: [BraVL, Cog-cap]
  note: The paper prints 28.5 as ATM-S's mean top-1 within subjects, where its own row averages 26.7.

table-3:
  title: Channel groups, within a subject
  grid:
    protocol: [intra]
    channels: &groups [F, C, T, P, O, OP, OPT, OPCT, ALL]
    method: [ubp, neurobridge, hyfi, simon]
  across: [method]
  against: {method: simon}

table-4:
  like: table-3
  title: Channel groups, across subjects
  grid: {protocol: [inter]}

table-5:
  title: EEG encoders by channel group, across subjects
  grid:
    protocol: [inter]
    channels: *groups
    encoder: &encoders [eegproject, tsconv, shallownet, deepnet, eegnet]
  across: [encoder]
  against: {encoder: tsconv}

table-6:
  title: Ablation of guidance, sampler and number of views
  note: It contains the paper's Table 2. Saliency guidance includes the foreground.
  grid:
    fixations.guidance: [none, foreground, saliency]
    fixations.sampler: [random, sas]
    fixations.count: [1, 3]
  without: &unguided-sas
    - {fixations.guidance: none, fixations.sampler: sas}
  across: [protocol]
  against: {fixations.guidance: saliency, fixations.sampler: sas, fixations.count: 3}

table-7:
  title: Vision backbones
  grid:
    embedding.backbone: [RN50, RN101, ViT-H-14, ViT-L-14, ViT-bigG-14, ViT-g-14]
    method: [hyfi, neurobridge, simon]
  without:
    - {protocol: intra, method: neurobridge}
    - {protocol: inter, method: hyfi}
  across: [protocol, method]
  against: {method: simon}

figure-1:
  title: Off-centre objects
  show: off-centre

figure-4:
  title: Gain over the geometric centre, by semantic offset
  show: offsets
  grid:
    protocol: [intra]
    fixations.sampler: [centre, sas]
  against: {fixations.sampler: centre}
  seeds: 5

figure-5:
  title: Number of fixations
  show: lines
  grid:
    fixations.count: [1, 2, 3, 4, 5, 7, 9]
  across: [protocol]
  against: {fixations.count: 3}

figure-6:
  like: table-3
  title: Channel groups
  show: lines
  grid: {protocol: [intra, inter]}
  published: [table-3, table-4]

figure-7:
  title: Vision backbones by EEG encoders
  note: It contains the paper's Figure 8.
  show: heatmap
  grid:
    protocol: [intra]
    embedding.backbone: [RN50, RN101, ViT-B-32, ViT-B-16, ViT-L-14, ViT-H-14, ViT-g-14, ViT-bigG-14]
    encoder: *encoders
  across: [encoder]
  against: {encoder: eegproject}

figure-9:
  title: Retrievals beside HyFI's
  show: disagreements
  grid:
    protocol: [intra]
    method: [simon, hyfi]
  against: {method: hyfi}
  seeds: 1

figure-10:
  title: Samplers under each guidance
  show: bars
  grid:
    fixations.guidance: [none, foreground, saliency]
    fixations.sampler: [random, ring, sas]
  without: *unguided-sas
  across: [protocol]
  against: {fixations.guidance: saliency, fixations.sampler: sas}

figure-11:
  like: figure-7
  title: Gain over the unblurred baseline, by backbone and encoder
  note: >-
    It contains the paper's Figure 12. The paper's text gives gains in top-1 of up to 29.8 points with RN50,
    up to 19.0 with ViT-g-14, and 2.9 to 17.4 with ViT-bigG-14. It names ATM and Gated-EEGProject among five
    encoders that it does not list in full, and those here are its Table 5's.
  show: gains
  grid:
    method: [vanilla, simon]
  across: [encoder, method]
  against: {method: vanilla}

figure-13:
  title: Samplers with the same number of views
  show: bars
  grid:
    protocol: [intra]
    fixations.sampler: [centre, random, non-salient, sas]
  against: {fixations.sampler: sas}

figure-14:
  title: Successful retrievals
  show: successes
  grid: {protocol: [intra]}
  seeds: 1

figure-15:
  like: figure-14
  title: Failed retrievals
  show: failures

threshold-stability:
  title: Stability of the foreground threshold (Appendix B.5)
  show: thresholds

simon-paper:
  title: The printed equations beside the released behaviour
  grid:
    method: [simon-paper, simon]
  across: [protocol]
  against: {method: simon}

control-shuffled-labels:
  title: Training on shuffled labels
  note: With shuffled labels the interval should include chance.
  grid:
    method: [shuffled-labels, simon]
  across: [protocol]
  against: {method: simon}

control-selection:
  title: The leak in the released stopping rule
  note: >-
    The released rule stops on the test images. The held-out rule trains on 5% fewer concepts and restores
    its best weights, so the rule that watches only the training loss is given too.
  grid:
    protocol: [inter]
    selection: [released, last, held-out]
  against: {selection: held-out}

figure-time-windows:
  title: Accuracy by time window
  note: >-
    The window before the stimulus holds no later sample, and should be at chance. Onsets in THINGS-EEG2 are
    0.2 s apart, so every window also holds responses to other images.
  show: bars
  grid:
    protocol: [intra]
    window: [[-0.2, 0], [0, 0.2], [0.2, 0.4], [0.4, 0.6], [0.6, 0.8], [0.8, 1], [0, 1]]
  settings: {intra: {encoder: eegproject}}  # the convolutions need longer windows
  against: {window: [0, 1]}

figure-real-use:
  title: Accuracy by the number of averaged trials and the gallery's size
  show: real-use
  seeds: 1

figure-calibration:
  title: Accuracy by minutes of calibration
  note: >-
    A model of the other subjects is tuned on a share of the new subject's training images. Minutes count those
    trials at the study's pace, without breaks, and the subject is whitened by those trials alone. The model
    that is not tuned has no minutes: it is whitened by all of the subject's training recordings, without labels.
  show: lines
  grid:
    protocol: [inter]
    calibration.share: [0, 0.02, 0.05, 0.1, 0.25, 0.5, 1]
  against: {calibration.share: 0}

# `all` is every method but those that shuffle labels, or see the test set or the new subject.
leaderboard:
  title: Leaderboard
  show: leaderboard
  folder: results
  grid: {method: [all]}
  against: {method: simon}

# A method is a few overrides of params.yaml. Its results are results/<method>/{intra,inter}/<subject>.json.

simon: {}

# The released code's stopping rule across subjects. It looks at the test images.
simon-released:
  inter: {selection: released}

# A control that must score at chance.
shuffled-labels:
  intra: {shuffle_labels: true}
  inter: {shuffle_labels: true}

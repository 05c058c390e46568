"""Estimates what a trained run asks of a machine, from its settings alone."""

from simon.alignment.schedule import Schedule, schedule_for
from simon.alignment.settings import Training
from simon.artifacts.artifact import Artifact
from simon.eeg.rate import RATE
from simon.networks.catalogue import find_backbone
from simon.networks.encoders.catalogue import ENCODER_SPECS, EncoderSpec
from simon.stages.common.costs import TRIALS_AN_IMAGE, Cost, products, values_in_a_trial
from simon.stages.embeddings import has_grids
from simon.stages.runs.inputs import RunInputs

_FULL_TRIAL = 63 * RATE  # the values that the encoders' costs are given for
_USUAL_FEATURES = 1400  # that an encoder's last layer reads
# A weight is multiplied and added once forwards, and twice backwards.
_GIGAFLOP_A_WEIGHT = 6e-9
_GIGABYTES_A_WEIGHT = 4e-8  # for its gradient and AdamW, at each step
_RUN = Cost(seconds=0.5)  # to build, score and save the model
_READING_A_TRIAL = Cost(seconds=1e-4)
_STEP = Cost(seconds=0.004)
_RIDGE = Cost(float32_gigaflop=15_000)  # with more images than features
_RIDGE_IMAGES = 3000  # With fewer, ridge is quicker.
_ADAPTER_WIDTH = 1024  # of the backbone that the adapter's cost is given for


def training_cost(run: Artifact, n_images: int) -> Cost:
    """Return the cost of training on this many images for every epoch, with no early stop."""
    settings = run.settings
    trial_size = values_in_a_trial(settings) / _FULL_TRIAL
    if _encoder(run).is_closed_form:
        return _RUN + _RIDGE * trial_size**2 * min(1, n_images / _RIDGE_IMAGES)

    repetitions = 1 if settings["average_trials"] else TRIALS_AN_IMAGE["train"]
    n_pairs = max(1, n_images * repetitions * len(settings["training_subjects"]))
    sizes = {name: settings[name] for name in Schedule._fields}
    schedule = schedule_for(Training.model_construct(**sizes), n_pairs)
    batch_size = min(schedule.batch_size, n_pairs)
    step = _STEP + Cost(gigabytes=_GIGABYTES_A_WEIGHT * count_weights(run))
    step += _pair_cost(run, trial_size, batch_size) * batch_size
    n_steps = n_pairs * settings.get("share", 1) * schedule.epochs / batch_size
    return _RUN + _READING_A_TRIAL * n_pairs + step * float(n_steps)


def _pair_cost(run: Artifact, trial_size: float, batch_size: int) -> Cost:
    encoder, width = _encoder(run), _width(run)
    cost = (products(encoder.gigaflop, run) + Cost(gigabytes=encoder.gigabytes)) * trial_size
    cost += products(_GIGAFLOP_A_WEIGHT * count_weights(run), run)
    # The loss compares each response with every image of its batch.
    cost += Cost(float32_gigaflop=_GIGAFLOP_A_WEIGHT * batch_size * width, gigabytes=0.001)
    if trains_on_grids(run):
        adapter = products(1.3, run) + Cost(gigabytes=0.3)
        cost += adapter * (width / _ADAPTER_WIDTH) ** 3  # A wider backbone has more patches too.
    return cost


def count_weights(run: Artifact) -> float:
    """Return roughly the number of weights in the model's dense layers."""
    features = values_in_a_trial(run.settings) if _encoder(run).flattens_input else _USUAL_FEATURES
    return _width(run) * (features + 2 * _width(run))


def trains_on_grids(run: Artifact) -> bool:
    return has_grids(RunInputs(run).embeddings[0])


def _width(run: Artifact) -> int:
    return find_backbone(run.settings["backbone"]).sizes.width


def _encoder(run: Artifact) -> EncoderSpec:
    """Return what estimates assume of the run's encoder. A plug-in is taken to be like TSConv."""
    return ENCODER_SPECS.get(run.settings["encoder"], ENCODER_SPECS["tsconv"])

import numpy as np
import pytest
import torch

from simon.core.errors import SimonError
from simon.vision.fixations import sample_fixations
from support.reference import expected, inputs

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])

REFERENCE = expected("vision")
MAPS = list(map(inputs.maps, REFERENCE["photos"], REFERENCE["objects"]))
MATTES = np.stack([matte for matte, _ in MAPS])
SALIENCY = np.stack([saliency for _, saliency in MAPS])


def one_by_one(matte, saliency, count, threshold, exponent, step):
    """The rule in plain NumPy."""
    foreground, maxima = matte > threshold, saliency == saliency.max()
    seed = np.argwhere(maxima & foreground if (maxima & foreground).any() else maxima).mean(axis=0)
    pixels = np.argwhere(foreground)[::step]
    if not len(pixels):
        return np.float32([seed[::-1]] * count)
    points = np.float32(pixels)
    weights = np.float32(np.float64(saliency[tuple(pixels.T)] + 1e-6) ** exponent)
    chosen = [points[((points - np.float32(seed)) ** 2).sum(axis=1).argmin()]]
    while len(chosen) < count:
        distance = np.linalg.norm(points[:, None] - np.array(chosen), axis=2).min(axis=1)
        chosen.append(points[(distance * weights).argmax()])
    return np.array(chosen)[:, ::-1]


@on_each_device
def test_matches_the_released_code(device):
    mattes, saliency = torch.tensor(MATTES, device=device), torch.tensor(SALIENCY, device=device)
    fixations = sample_fixations(mattes, saliency)
    assert (fixations.dtype, fixations.device.type) == (torch.float32, device)
    np.testing.assert_array_equal(fixations.cpu(), REFERENCE["fixations"])
    flat = sample_fixations(mattes, saliency.clamp(max=0.25))
    np.testing.assert_allclose(flat.cpu(), REFERENCE["fixations_flat"], rtol=0, atol=1e-3)


@on_each_device
@pytest.mark.parametrize("settings", [(3, 0.5, 0.5, 4), (1, 0.5, 0.5, 1), (6, 0.2, 0, 1), (5, 0.7, 1.3, 7)])
def test_ties_and_empty_tiny_and_full_mattes_in_one_batch(device, settings):
    rng = np.random.RandomState(0)
    mattes = np.float32(rng.rand(300, 31, 46) < rng.choice([0, 0.001, 0.01, 0.5, 1], (300, 1, 1)))
    saliency = np.float32(np.floor(rng.rand(300, 31, 46) * rng.choice([1, 2, 4, 999], (300, 1, 1))) / 999)
    fixations = sample_fixations(torch.tensor(mattes, device=device), saliency, *settings)
    wanted = [one_by_one(*maps, *settings) for maps in zip(mattes, saliency, strict=True)]
    np.testing.assert_array_equal(fixations.cpu(), wanted)


def test_takes_no_images_and_only_empty_mattes():
    assert sample_fixations(MATTES[:0], SALIENCY[:0]).shape == (0, 3, 2)
    np.testing.assert_array_equal(sample_fixations(MATTES[2:], SALIENCY[2:]), REFERENCE["fixations"][2:])


def test_takes_reversed_read_only_and_float64_arrays():
    mattes = np.float64(MATTES)
    mattes.flags.writeable = False
    np.testing.assert_array_equal(
        sample_fixations(mattes[::-1], SALIENCY[::-1]), REFERENCE["fixations"][::-1]
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mattes": MATTES[0]}, r"mattes must have shape \(N, H, W\)"),
        ({"saliency": SALIENCY[:2]}, r"saliency must have shape \(3, 224, 224\)"),
        ({"mattes": np.uint8(MATTES)}, "floating point"),
        ({"mattes": 255 * MATTES}, "between 0 and 1"),
        ({"saliency": SALIENCY - 1}, "saliency must lie between"),
        ({"saliency": np.where(MATTES > 0, np.nan, SALIENCY)}, "NaN"),
        ({"count": 0}, "count"),
        ({"candidate_step": 0}, "candidate_step"),
    ],
)
def test_rejects(change, message):
    with pytest.raises(SimonError, match=message):
        sample_fixations(**{"mattes": MATTES, "saliency": SALIENCY} | change)

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from sklearn.linear_model import Ridge

from simon.alignment.model import Aligner
from simon.alignment.pairs import Pairs
from simon.alignment.ridge import fit_ridge
from simon.alignment.settings import Alignment
from simon.core.errors import SimonError
from simon.networks.encoders.linear import BinnedLinear
from simon.stages.plan import Plan
from support.workspaces import set_params

PLAIN = Alignment(geometry="cosine", combine="mean", projector="none")


def fitted(n_pairs, noise):
    """A model, its penalty, and the pairs' EEG and embeddings."""
    torch.manual_seed(0)
    embeddings = torch.randn(n_pairs, 6) + 2
    eeg = (embeddings @ torch.randn(6, 3 * 50)).view(n_pairs, 3, 50) + noise * torch.randn(n_pairs, 3, 50)
    numbers, model = torch.arange(n_pairs), Aligner(BinnedLinear(3, 50, 6), [6], PLAIN)
    chosen = fit_ridge(model, Pairs(eeg, numbers, numbers, [embeddings]), numbers // 2, seed=0)
    return model, chosen["penalty"], eeg, embeddings


@pytest.mark.parametrize("n_pairs", [20, 3000])
def test_it_predicts_what_scikit_learn_does(n_pairs):
    model, penalty, eeg, embeddings = fitted(n_pairs, noise=5)
    features, targets = eeg.view(n_pairs, 30, 5).mean(2).numpy(), F.normalize(embeddings).numpy()
    theirs = Ridge(alpha=penalty * n_pairs * features.var(0).mean()).fit(features, targets)
    wanted = F.normalize(torch.from_numpy(theirs.predict(features) - targets.mean(0)))
    np.testing.assert_allclose(model.eeg_points(eeg).detach(), wanted, atol=1e-3)


def test_noisier_eeg_gets_a_larger_penalty():
    assert fitted(100, noise=0.1)[1] < fitted(100, noise=5)[1] < fitted(100, noise=100)[1]


def test_the_encoder_alone_names_what_else_must_change(tmp_path):
    set_params(tmp_path, intra={"encoder": "ridge"})
    with pytest.raises(SimonError, match="Ask for results/ridge/"):
        Plan(tmp_path).run("intra", "sub-01")

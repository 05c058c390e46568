import os
import subprocess
import sys

import pytest

LOAD_TORCH = "from simon.core.environment import set_environment; set_environment(); import torch"


@pytest.mark.skipif(sys.platform != "linux", reason="torch has another OpenMP elsewhere")
@pytest.mark.parametrize(("chosen", "spins"), [({}, 1000), ({"OMP_WAIT_POLICY": "PASSIVE"}, 0)])
def test_torchs_threads_spin_briefly_unless_the_user_chooses(chosen, spins):
    inherited = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    environment = inherited | chosen | {"OMP_DISPLAY_ENV": "VERBOSE"}
    shown = subprocess.run(
        [sys.executable, "-c", LOAD_TORCH], env=environment, capture_output=True, text=True
    )
    assert f"GOMP_SPINCOUNT = '{spins}'" in shown.stderr

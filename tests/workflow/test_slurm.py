"""The Slurm profile on a real Slurm of one node, which this starts on loopback."""

import re
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from simon.stages.plan import Plan
from support.workspaces import INTRA, read, run, set_params

pytestmark = pytest.mark.slurm

# The node claims four cores and two GPUs, so that requests for them are granted. Jobs compute on the CPU.
CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthInfo=socket={folder}/munge
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/node.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
MinJobAge=3600
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000 Gres=gpu:2
PartitionName=all Nodes=ALL Default=YES
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def cluster(monkeypatch):
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        host, ports = socket.gethostname().split(".")[0], (free_port(), free_port())
        (folder / "slurm.conf").write_text(CONFIG.format(host=host, ports=ports, folder=folder))
        (folder / "gres.conf").write_text("Name=gpu File=/dev/null\nName=gpu File=/dev/zero\n")
        monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        # Within a job the plugin clears that variable, and srun would look for a cluster on the network.
        srun = f'#!/bin/sh\nSLURM_CONF={folder}/slurm.conf exec {shutil.which("srun")} "$@"\n'
        (folder / "srun").write_text(srun)
        (folder / "srun").chmod(0o755)
        monkeypatch.setenv("PATH", name, prepend=":")
        subprocess.run(["mungekey", "--keyfile", folder / "key"], check=True)
        files = [f"--{kind}-file={folder}/{kind}" for kind in ("key", "pid", "seed")]
        commands = [
            ["munged", "--foreground", f"--socket={folder}/munge", *files],
            ["slurmctld", "-D"],
            ["slurmd", "-D"],
        ]
        daemons = []
        try:
            for command in commands:
                daemons.append(subprocess.Popen(command))
                time.sleep(2)
            yield
        finally:
            for daemon in reversed(daemons):
                daemon.terminate()
                daemon.wait()


def test_parts_run_side_by_side_with_their_own_resources(cluster, unbuilt_original, tmp_path):
    root = shutil.copytree(unbuilt_original, tmp_path / "study")
    set_params(root, fixations={"count": 1})
    options = ("--profile", "profiles/slurm", "--max-threads", "1", "--slurm-status-command", "squeue")
    options += ("--slurm-init-seconds-before-status-checks", "2", "--seconds-between-status-checks", "2")
    run(root, "snakemake", INTRA, *options, timeout=1200)
    assert read(root / INTRA)["gallery_size"] == 3

    jobs = [
        dict(re.findall(r"(\S+?)=(\S*)", line))
        for line in run(root, "scontrol", "-o", "show", "job").splitlines()
    ]
    assert {job["JobState"] for job in jobs} == {"COMPLETED"}
    epochs = next(job for job in jobs if "cut_epochs" in job["Comment"])
    assert "TresPerJob" not in epochs
    parts = [job for job in jobs if "run_network_on_part" in job["Comment"]]
    assert len(parts) == 3 * 4  # DINOv2, and CLIP twice
    assert {(job["TresPerJob"], job["MinMemoryNode"], job["TimeLimit"]) for job in parts} == {
        ("gres:gpu:1", "3000M", "00:10:00")
    }
    assert any(a["StartTime"] <= b["StartTime"] < a["EndTime"] for a in parts for b in parts if a is not b)
    for embeddings in Plan(root).embeddings:
        assert read(root / embeddings.done)["images_computed"] == 0  # the parts left nothing to do

"""SIGKILL at seeded moments of the real workflow, from its downloads to its result."""

import json
import os
import shutil
import signal
import subprocess
from collections import Counter
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pytest
import torch

from simon.artifacts.records import read_record
from support.servers import serve_study
from support.workspaces import INTER, read, set_params

KILLS = int(os.environ.get("KILLS", 12))  # one for each stage; `make test-kills` makes it 50


def attempt(root, kill_at):
    """The same command as ever. Returns what each of its processes logged."""
    log = root.with_suffix(".log")
    log.write_text("")
    paths = os.pathsep.join(
        filter(None, [str(Path(__file__).parents[1] / "support/killer"), os.environ.get("PYTHONPATH")])
    )
    environment = os.environ | {"PYTHONPATH": paths, "KILL_AT": json.dumps(kill_at), "KILL_LOG": str(log)}
    process = subprocess.run(
        ["snakemake", INTER, "--cores", "1"],
        cwd=root,
        env=environment,
        start_new_session=True,
        capture_output=True,
        text=True,
    )
    entries = [json.loads(line) for line in log.read_text().splitlines()]
    killed = any("killed_at" in entry for entry in entries)
    assert process.returncode == (-signal.SIGKILL if killed else 0), process.stderr
    return entries


def hashes(root):
    return {
        str(done.parent.relative_to(root)): read_record(done.parent, hashing="all")["files"]
        for done in root.glob("data/*/*/done.json")
    }


def saved_work(root):
    """For each unfinished artifact, the epochs or images that a new job need not do again."""
    found = {}
    for scratch in root.glob("data/.partial/*/scratch"):
        for path in scratch.glob("checkpoint-*.pt"):
            found[scratch.parent.name] = len(torch.load(path)["progress"][0])
        for path in scratch.glob("shard-0.json"):
            found[scratch.parent.name] = read(path)["next"]
    return found


@pytest.mark.xdist_group("kills")
def test_after_any_kill_the_same_command_ends_with_the_same_bytes(unbuilt, server):
    serve_study(server, unbuilt)
    set_params(unbuilt, subjects=["sub-01", "sub-02"], inter={"epochs": 4})
    unbroken, writes = shutil.copytree(unbuilt, unbuilt.with_name("unbroken")), {}
    for entry in attempt(unbroken, {}):
        writes[entry["stage"]] = max(entry["writes"], writes.get(entry["stage"], 0))

    rng, kills = np.random.default_rng(0), Counter()
    while kills.total() < KILLS:
        root, saved = shutil.copytree(unbuilt, unbuilt.with_name(f"after-{kills.total()}")), {}
        # The stages take turns, from the last, and each one's kills come at rising counts of its writes.
        shares = Counter(islice(cycle(reversed(writes)), KILLS - kills.total()))
        moments = {
            stage: sorted(rng.integers(1, writes[stage] + 1, n).tolist()) for stage, n in shares.items()
        }
        while True:
            wanted = {stage: own[0] for stage, own in moments.items() if own}
            if not (killed := [entry for entry in attempt(root, wanted) if "killed_at" in entry]):
                break
            kills[stage := killed[0]["stage"]] += 1
            done = moments[stage].pop(0)
            # The next job skips what this one saved, and so writes less.
            moments[stage] = [max(1, later - done) for later in moments[stage]]
            saved |= saved_work(root)
        assert hashes(root) == hashes(unbroken)
        assert (root / INTER).read_bytes() == (unbroken / INTER).read_bytes()
        for name, work in saved.items():
            record = read(root / "data" / name.replace("-", "/") / "done.json")
            assert record.get("resumed_at_epoch", 11 - record.get("images_computed", 0)) >= work, name
        shutil.rmtree(root)
    assert kills.keys() == writes.keys(), kills

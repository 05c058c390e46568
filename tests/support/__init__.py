"""What the tests share: simulated studies, servers, and ways to drive a workspace."""

from pathlib import Path

DATA = Path(__file__).parents[1] / "data"

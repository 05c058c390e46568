"""Gathers the wheels that gpu.py needs and that a GPU machine without a network lacks.

Run it in the environment of `make install`, on a machine with a network.
"""

import argparse
import subprocess
import sys
import tomllib
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

REPOSITORY = Path(__file__).resolve().parents[1]
WHEELS = REPOSITORY / "wheels"
# The CUDA tests and the benchmarks import these, beside the package's own dependencies.
TEST_TOOLS = ("hypothesis", "pytest", "pytest-xdist", "scikit-image", "scikit-learn")
# The check runs neither DVC, Slurm nor these readers of recordings, and their wheels are large.
UNUSED = ("dvc", "snakemake-executor-plugin-slurm", "antio", "curryreader", "mffpy", "pymatreader")
# These are built for the machine's driver, so they are never replaced.
MACHINES_OWN = ("torch", "torchvision", "triton")
# pip matches a wheel's version of glibc exactly, so each one up to 2.28 is named.
PLATFORMS = ["manylinux2014_x86_64", *(f"manylinux_2_{minor}_x86_64" for minor in range(17, 29))]


def read_versions(path: Path) -> dict[str, str]:
    """Return the version of each package in a file of `name==version` lines."""
    versions = {}
    for line in path.read_text().splitlines():
        if not line.strip() or line.startswith("#"):
            continue
        name, _, version = line.partition("==")
        if not version:
            sys.exit(f"{path} has the line {line!r}. Write it with `pip list --format=freeze`.")
        versions[canonicalize_name(name.strip())] = version.strip()
    return versions


def missing_packages(installed: dict[str, str], python: str) -> set[str]:
    """Return the needed packages that the machine does not have, or has in an unsuitable version."""
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    pending = [Requirement(line) for line in [*project["dependencies"], *TEST_TOOLS]]
    missing, seen = set(), set()
    while pending:
        requirement = pending.pop()
        name = canonicalize_name(requirement.name)
        if name in UNUSED or requirement in seen:
            continue
        seen.add(requirement)
        if name in installed and requirement.specifier.contains(installed[name], prereleases=True):
            continue
        if name in MACHINES_OWN:
            sys.exit(
                f"The GPU machine needs {requirement} of its own, and has {installed.get(name, 'none')}."
            )
        missing.add(name)
        pending += dependencies_of(requirement, python)
    return missing


def dependencies_of(requirement: Requirement, python: str) -> list[Requirement]:
    """Return what the version that is installed here would need on the GPU machine."""
    machine = {"python_version": python, "python_full_version": f"{python}.0", "sys_platform": "linux"}
    machine |= {"platform_system": "Linux", "platform_machine": "x86_64"}
    environments = [machine | {"extra": extra} for extra in ["", *requirement.extras]]
    dependencies = map(Requirement, distribution(requirement.name).requires or [])
    return [
        dependency
        for dependency in dependencies
        if dependency.marker is None or any(map(dependency.marker.evaluate, environments))
    ]


def gather(names: set[str], python: str, folder: Path) -> None:
    """Put a wheel of each package's locked version in a folder."""
    locked = read_versions(REPOSITORY / "envs/lock.txt")
    portable, compiled = [], []
    for name in sorted(names):
        if "-none-any" in distribution(name).read_text("WHEEL"):
            portable.append(f"{name}=={locked[name]}")
        else:
            compiled.append(f"{name}=={locked[name]}")
    pip = [sys.executable, "-m", "pip", "--quiet"]
    if portable:  # Some of these are published only as source, which `pip wheel` builds.
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", folder, *portable], check=True)
    if compiled:
        target = ["--python-version", python, *(f"--platform={platform}" for platform in PLATFORMS)]
        subprocess.run([*pip, "download", "--no-deps", "--dest", folder, *target, *compiled], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", type=Path, help="the GPU machine's `pip list --format=freeze`")
    parser.add_argument("python", choices=["3.11", "3.12", "3.13"], help="the GPU machine's Python")
    options = parser.parse_args()
    if not options.packages.is_file():
        parser.error(f"There is no file {options.packages}.")
    names = missing_packages(read_versions(options.packages), options.python)
    # Two versions of one package would stop the installation, so earlier wheels go.
    WHEELS.mkdir(exist_ok=True)
    for wheel in WHEELS.glob("*.whl"):
        wheel.unlink()
    gather(names, options.python, WHEELS)
    megabytes = sum(wheel.stat().st_size for wheel in WHEELS.glob("*.whl")) / 1e6
    print(f"Gathered {len(names)} wheels, {megabytes:.0f} MB, in {WHEELS}.")


if __name__ == "__main__":
    main()

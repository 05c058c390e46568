"""Finds the settings in which two runs differ, at any stage that they were made from."""

from typing import Any

from simon.artifacts.artifact import Artifact
from simon.results.experiments import label

# Each setting's name leads to its distinct values, since a run has several artifacts of some stages.
_StageSettings = dict[str, list[str]]


def differing_settings(run_a: Artifact, run_b: Artifact) -> dict[str, tuple[str, str]]:
    """Return both runs' values by "<stage>: <setting>". A stage that only one run has is left out."""
    stages_a, stages_b = _settings_by_stage(run_a), _settings_by_stage(run_b)
    differences = {}
    for stage, settings_a in stages_a.items():
        if stage not in stages_b:
            continue
        settings_b = stages_b[stage]
        for name in settings_a | settings_b:
            value_a = "; ".join(settings_a.get(name, ["not used"]))
            value_b = "; ".join(settings_b.get(name, ["not used"]))
            if value_a != value_b:
                differences[f"{stage}: {name}"] = (value_a, value_b)
    return differences


def _settings_by_stage(run: Artifact) -> dict[str, _StageSettings]:
    by_stage: dict[str, _StageSettings] = {}
    for artifact in run.lineage():
        settings = by_stage.setdefault(artifact.stage, {})
        for name, value in _flat_settings(artifact).items():
            values = settings.setdefault(name, [])
            if label(value) not in values:
                values.append(label(value))
    return by_stage


def _flat_settings(artifact: Artifact) -> dict[str, Any]:
    """Return an artifact's settings by their dotted names, and the versions of its weights and plug-ins."""
    settings = dict(artifact.settings)
    settings.pop("keeps_weights", None)  # It changes no result.
    if artifact.weights:
        settings["weights"] = f"{artifact.weights.network} {artifact.weights.key[:6]}"
    for role, plugin in artifact.plugins.items():
        settings[f"{role} code"] = f"{plugin.name} {plugin.key[:6]}"

    flat = {}
    for name, value in settings.items():
        if isinstance(value, dict):
            for key, inner_value in value.items():
                flat[f"{name}.{key}"] = inner_value
        else:
            flat[name] = value
    return flat

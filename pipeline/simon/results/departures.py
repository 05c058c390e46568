"""Which settings a run depends on, and how they differ from those of its method as it was published."""

from typing import Any

from simon.config.settings import PROTOCOLS, STUDY_KEYS, Protocol, Settings
from simon.stages.plan import Plan

_FOVEATION_SECTIONS = {"matte", "saliency", "fixations", "views"}


def settings_read(plan: Plan, protocol: Protocol) -> dict[str, Any]:
    """Return the settings that a run under this protocol depends on. An ensemble's are its members'."""
    if members := plan.runs.members:
        return {"ensemble": {name: settings_read(member, protocol) for name, member in members.items()}}
    return _sections_read(plan, protocol, plan.settings)


def departures(plan: Plan, protocol: Protocol, cell: Any = None) -> dict[str, dict[str, Any]]:
    """Return each setting that differs from the method's definition under a table's cell, and both values."""
    published = plan.params.published(plan.method, cell)
    differences: dict[str, dict[str, Any]] = {}
    if members := plan.runs.members:
        for member_name, member in members.items():
            for name, values in departures(member, protocol, cell).items():
                differences[f"{member_name}: {name}"] = values
        if published.ensemble != list(members):
            differences["ensemble"] = {"published": published.ensemble, "used": list(members)}
        return differences

    as_published = flattened(_sections_read(plan, protocol, published))
    as_used = flattened(_sections_read(plan, protocol, plan.settings))
    for name in as_used | as_published:  # A loss that is turned off is only in the second.
        if as_used.get(name) != as_published.get(name):
            differences[name] = {"published": as_published.get(name), "used": as_used.get(name)}
    return differences


def flattened(settings: dict[str, Any]) -> dict[str, Any]:
    """Return settings by their dotted names, such as `fixations.count`."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        if isinstance(value, dict):
            flat |= {f"{name}.{key}": inner for key, inner in value.items()}
        else:
            flat[name] = value
    return flat


def _sections_read(plan: Plan, protocol: Protocol, settings: Settings) -> dict[str, Any]:
    """Return the sections of `settings` that the plan's run would read."""
    unread = STUDY_KEYS | {other for other in PROTOCOLS if other != protocol}
    if not plan.runs.is_calibrated(protocol):
        unread |= {"calibration"}
    if not plan.is_foveated:
        unread |= _FOVEATION_SECTIONS
    sections = settings.model_dump(exclude=unread)
    sections["alignment"] = settings.alignment.for_recipe()
    sections[protocol] = plan.runs.training_settings(settings.training(protocol))
    return sections

"""The artifact behind one result: a trained run, a choice among candidates, an ensemble, or pooled folds."""

from contextlib import suppress
from functools import cache, cached_property
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

from simon.alignment.schedule import AUTO
from simon.artifacts.artifact import Artifact
from simon.artifacts.downloads.architectures import Architectures
from simon.config.params import is_set, merge, overrides_of, stack
from simon.config.settings import Protocol
from simon.core.errors import SimonError, join_names

if TYPE_CHECKING:
    from simon.stages.plan import Plan

_MOST_CANDIDATES = 64


class _Run(NamedTuple):
    """Which of a plan's runs is meant."""

    protocol: Protocol
    subject: str
    seed: int
    keeps_weights: bool
    fold: int | None = None  # under cross-validation, None trains on all trials and tests none
    is_candidate: bool = False


class RunPlan:
    def __init__(self, plan: "Plan") -> None:
        self.plan, self.settings = plan, plan.settings
        self._result, self._model = cache(self._plan_result), cache(self._plan_model)
        self.candidates = cache(self._candidates)
        self._architectures = Architectures(plan.receipts)

    def run(self, protocol: Protocol, subject: str, seed: int | None = None) -> Artifact:
        """A grid's run keeps no weights, unless it is also the result of a method."""
        plan, seed = self.plan, self.settings.seed if seed is None else seed
        named = self._result(_Run(protocol, subject, seed, keeps_weights=True))
        if plan.cell is None and seed == self.settings.seed:
            return named
        for method in (None, *plan.params.methods):
            with suppress(SimonError):  # that method's own results report it
                if plan.variant(method).run(protocol, subject).key == named.key:
                    return named
        return self._result(_Run(protocol, subject, seed, keeps_weights=False))

    @cached_property
    def members(self) -> dict[str, "Plan"]:
        """An ensemble's methods, each under the ensemble's other overrides."""
        plan = self.plan
        overrides: dict[str, Any] = stack(plan.params.methods.get(plan.method or ""), plan.cell) | {
            "ensemble": []
        }
        for name in self.settings.ensemble:
            plan.variant(name)  # it must exist
            if plan.params.methods[name].get("ensemble"):
                raise SimonError(f"An ensemble cannot hold {name}, which is an ensemble itself.")
        return {name: plan.variant(name, overrides) for name in self.settings.ensemble}

    def _candidates(self, protocol: Protocol) -> list[tuple[dict[str, Any], "Plan"]]:
        """Each combination of the candidates' values. What a grid's cell or `force` sets is not searched."""
        plan, fixed = self.plan, merge(self.plan.cell or {}, self.settings.force)
        options = {
            name: values
            for name, values in self.settings.candidates.items()
            if not is_set(fixed, name, protocol)
        }
        if self.settings.embedding.layer == "auto" and "embedding.layer" not in options:
            options["embedding.layer"] = plan.layers
        if AUTO in options.get("patience", []) and len(options["patience"]) > 1:
            raise SimonError("`patience: auto` holds out more concepts, so it cannot be among candidates.")
        points = (
            [dict(zip(options, values, strict=True)) for values in product(*options.values())]
            if options
            else []
        )
        if len(points) > _MOST_CANDIDATES:
            raise SimonError(
                f"The candidates make {len(points):,} runs, and the limit is {_MOST_CANDIDATES}."
            )
        found = [
            (point, plan.variant(plan.method, stack(plan.cell, overrides_of(point)))) for point in points
        ]
        if any(other.settings.embedding.layer == "auto" for _, other in found):
            raise SimonError("`layer: auto` can be neither forced nor one of several candidates.")
        return found

    def leaves(self, protocol: Protocol) -> list["Plan"]:
        """The plans of the models that are trained."""
        parts = list(self.members.values()) or [plan for _, plan in self.candidates(protocol)]
        return [leaf for part in parts for leaf in part.runs.leaves(protocol)] or [self.plan]

    def _plan_result(self, run: _Run) -> Artifact:
        """Folds are pooled. Their models are not kept, and one that is trained on all trials is saved."""
        if not self.plan.folds:
            return self._model(run)
        inputs = {
            f"fold/{fold}": self._model(run._replace(fold=fold, keeps_weights=False))
            for fold in self.plan.folds
        }
        if run.keeps_weights:
            inputs["model"] = self._model(run)
        settings = {"folds": len(self.plan.folds), "subject": run.subject, "keeps_weights": run.keeps_weights}
        return Artifact(stage="runs", settings=settings, inputs=inputs)

    def _plan_model(self, run: _Run) -> Artifact:
        parts: list[tuple[Any, Plan]] = list(self.members.items()) or list(self.candidates(run.protocol))
        if not parts:
            return self._plan_single_model(run)
        inputs = {}
        for number, (_, plan) in enumerate(parts):
            seed = plan.seed_for(run.seed, self.plan)
            inputs[f"part/{number}"] = plan.runs._model(
                run._replace(seed=seed, is_candidate=not self.members)
            )
        kind = "ensemble" if self.members else "candidates"
        labels = {kind: [label for label, _ in parts], "keeps_weights": run.keeps_weights}
        return Artifact(stage="runs", settings=labels, inputs=inputs)

    def _plan_single_model(self, run: _Run) -> Artifact:
        protocol, subject, seed, keeps_weights, fold, is_candidate = run
        self.settings.check_closed_form(protocol)
        calibration, training = self.settings.calibration, self.settings.training(protocol)
        is_tuned = protocol == "inter" and calibration.share > 0
        settings: dict[str, Any] = self.plan.training_settings(training) | {
            "window": self.settings.window(protocol),
            "alignment": self.settings.alignment.for_recipe(),
            "subject": subject,
            "training_subjects": self.plan.training_subjects(protocol, subject),
            "backbone": self.settings.embedding.backbone,
            "layers": self.plan.layers,
            "seed": seed,
            "precision": self.settings.precision,
            "keeps_weights": keeps_weights or is_tuned,
        }
        # Only hyperbolic space scales the images, so no other run's key says what the backbone is.
        is_hyperbolic = self.settings.alignment.geometry.startswith("lorentz")
        if is_hyperbolic and self._architectures.is_hub_resnet(settings["backbone"]):
            settings["is_hub_resnet"] = True
        if self.plan.folds and fold is None:
            settings["is_tested"] = False
            if training.selection == "released":
                settings["selection"] = "last"
        if is_candidate and not training.selection.startswith("held-out"):
            settings["selection"] = "held-out"
        trained = self._trained(protocol, fold, settings)
        if not is_tuned:
            return trained
        settings = settings | calibration.model_dump() | {"selection": "last", "patience": None}
        settings["alignment"] = self.settings.alignment.for_recipe() | {"mmd_epochs": 0}
        settings["keeps_weights"] = keeps_weights
        return self._trained(protocol, fold, settings | {"training_subjects": [subject]}, pretrained=trained)

    def _trained(
        self, protocol: Protocol, fold: int | None, settings: dict[str, Any], **more: Artifact
    ) -> Artifact:
        plan, subject, trained_on = self.plan, settings["subject"], settings["training_subjects"]
        tested = [subject, *(trained_on if settings["selection"] == "released" else [])]
        # The limits and the whitening of a calibration come from its own trials too.
        calibration = None
        if settings.get("share", 1) < 1 and not plan.dataset.is_whitened:
            calibration = {"share": settings["share"], "seed": settings["seed"]}
        inputs = {f"test/{name}": plan.epochs(name, protocol, True, fold, calibration) for name in tested}
        inputs |= {
            f"train/{name}": plan.epochs(name, protocol, settings["average_trials"], fold, calibration)
            for name in trained_on
        }
        recordings = {name: set(part.sources["recordings"].signal_keys) for name, part in inputs.items()}
        own = recordings[f"test/{subject}"]
        if twins := [name for name in trained_on if name != subject and recordings[f"train/{name}"] & own]:
            raise SimonError(
                f"{join_names(twins)} has the same recordings as {subject}, who would then not be left out. "
                "Remove the copy, or list the others under `subjects` in params.yaml."
            )
        inputs |= {f"embeddings/{number}": part for number, part in enumerate(plan.embeddings)}
        if plan.is_foveated:
            inputs["fixations"] = plan.fixations
        if self.settings.alignment.caption_weight:
            inputs["captions"] = plan.captions
        return Artifact(
            stage="runs", settings=settings, inputs=inputs | more, sources=plan.code(settings["encoder"])
        )

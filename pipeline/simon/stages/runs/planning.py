"""Plans the artifact behind one result: a trained run, a choice, an ensemble, or pooled folds."""

from contextlib import suppress
from functools import cache, cached_property
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

from simon.alignment.schedule import AUTO, LARGE_STUDY_IMAGES, as_released
from simon.alignment.settings import Training
from simon.artifacts.artifact import Artifact
from simon.config.layers import is_set, merge, overrides_of, stack
from simon.config.settings import PROTOCOLS, Protocol
from simon.core.errors import SimonError
from simon.stages.embeddings import layers_of
from simon.stages.runs import STAGE, RunKind
from simon.stages.runs.trained import Request, plan_trained_run

if TYPE_CHECKING:
    from simon.stages.plan import Plan

_MOST_CANDIDATES = 64


class Candidate(NamedTuple):
    values: dict[str, Any]  # of each setting that is searched
    plan: "Plan"


class RunPlan:
    """The runs of one plan."""

    def __init__(self, plan: "Plan") -> None:
        self.plan, self.settings = plan, plan.settings
        self._result = cache(self._plan_result)
        self._model = cache(self._plan_model)
        self._keys_of_results = cache(self._find_keys_of_results)
        self.candidates = cache(self._candidates)

    def run(self, protocol: Protocol, subject: str, seed: int | None = None) -> Artifact:
        """Return the run behind a result or a table's cell. A cell's keeps no weights, unless it is both."""
        plan = self.plan
        if seed is None:
            seed = self.settings.seed
        with_weights = self._result(Request(protocol, subject, seed, keeps_weights=True))
        if plan.cell is None and seed == self.settings.seed:
            return with_weights
        if with_weights.key in plan.variant().runs._keys_of_results(protocol, subject):
            return with_weights
        return self._result(Request(protocol, subject, seed, keeps_weights=False))

    def training_subjects(self, protocol: Protocol, subject: str) -> list[str]:
        """Return those whom the model for this subject is trained on."""
        if protocol == "intra":
            return [subject]
        others = [other for other in self.plan.subjects if other != subject]
        if not others:
            raise SimonError(
                f"An inter-subject result needs other subjects to train on, and there is only {subject}."
            )
        if obstacle := self.plan.dataset.inter_obstacle(subject, others):
            raise SimonError(
                f"An inter-subject result would be trained on its own gallery, since {obstacle}."
            )
        return others

    def training_settings(self, training: Training) -> dict[str, Any]:
        """Return them as a run's recipe holds them. Only a study that is known to be small keeps `auto`."""
        n_images = self.plan.inputs.count_training_images(self.plan.dataset)
        if n_images is not None and n_images < LARGE_STUDY_IMAGES:
            return training.model_dump()
        return as_released(training.model_dump())

    def is_calibrated(self, protocol: Protocol) -> bool:
        return protocol == "inter" and self.settings.calibration.share > 0

    def shifted_seed(self, seed: int, outer: "Plan") -> int:
        """Shift `seed` by this method's offset from `outer`, so that different seeds stay different."""
        return (seed + self.settings.seed - outer.settings.seed) % 2**32

    @cached_property
    def members(self) -> dict[str, "Plan"]:
        """An ensemble's methods, each under the ensemble's other overrides. Any other method has none."""
        plan = self.plan
        overrides = stack(plan.params.methods.get(plan.method or ""), plan.cell)
        overrides["ensemble"] = []
        for name in self.settings.ensemble:
            plan.variant(name)  # This raises if there is no such method.
            if plan.params.methods[name].get("ensemble"):
                raise SimonError(f"An ensemble cannot hold {name}, which is an ensemble itself.")
        return {name: plan.variant(name, overrides) for name in self.settings.ensemble}

    def leaves(self, protocol: Protocol) -> list["Plan"]:
        """Return the plans of the models that are trained: its members and candidates, or else its own."""
        plans = list(self.members.values()) or [candidate.plan for candidate in self.candidates(protocol)]
        if not plans:
            return [self.plan]
        return [leaf for plan in plans for leaf in plan.runs.leaves(protocol)]

    def embeddings(self) -> list[Artifact]:
        """Return all that its models are trained on, under both protocols."""
        leaves = [leaf for protocol in PROTOCOLS for leaf in self.leaves(protocol)]
        return [artifact for leaf in leaves for artifact in leaf.embeddings]

    def _find_keys_of_results(self, protocol: Protocol, subject: str) -> set[str]:
        """Return the key of each method's own result."""
        keys = set()
        for method in (None, *self.plan.params.methods):
            with suppress(SimonError):  # That method's own results report it.
                keys.add(self.plan.variant(method).run(protocol, subject).key)
        return keys

    def _candidates(self, protocol: Protocol) -> list[Candidate]:
        """Return a candidate for each combination of the values that are searched."""
        searched = self._searched(protocol)
        if not searched:
            return []
        combinations = list(product(*searched.values()))
        if len(combinations) > _MOST_CANDIDATES:
            raise SimonError(
                f"The candidates make {len(combinations):,} runs, and the limit is {_MOST_CANDIDATES}."
            )
        candidates = []
        for combination in combinations:
            values = dict(zip(searched, combination, strict=True))
            plan = self.plan.variant(self.plan.method, stack(self.plan.cell, overrides_of(values)))
            if plan.settings.embedding.layer == "auto":
                raise SimonError("`layer: auto` can be neither forced nor one of several candidates.")
            candidates.append(Candidate(values, plan))
        return candidates

    def _searched(self, protocol: Protocol) -> dict[str, list[Any]]:
        """Return each searched setting's values. What a table's cell or `force` sets is not searched."""
        fixed = merge(self.plan.cell or {}, self.settings.force)
        searched = {
            name: values
            for name, values in self.settings.candidates.items()
            if not is_set(fixed, name, protocol)
        }
        if self.settings.embedding.layer == "auto":
            searched.setdefault("embedding.layer", layers_of(self.settings.embedding))
        patiences = searched.get("patience", [])
        if AUTO in patiences and len(patiences) > 1:
            raise SimonError("`patience: auto` holds out more concepts, so it cannot be among candidates.")
        return searched

    def _plan_result(self, request: Request) -> Artifact:
        """Pool any folds. Their models are not kept, and one that is trained on all trials is saved."""
        folds = self.plan.folds
        if not folds:
            return self._model(request)
        inputs = {
            f"fold/{fold}": self._model(request._replace(fold=fold, keeps_weights=False)) for fold in folds
        }
        if request.keeps_weights:
            inputs["model"] = self._model(request)
        settings = {"folds": len(folds), "subject": request.subject, "keeps_weights": request.keeps_weights}
        return STAGE.artifact(kind=RunKind.FOLDS, settings=settings, inputs=inputs)

    def _plan_model(self, request: Request) -> Artifact:
        if self.members:
            plans = list(self.members.values())
            return self._combine(RunKind.ENSEMBLE, {"ensemble": list(self.members)}, plans, request)
        if candidates := self.candidates(request.protocol):
            plans = [candidate.plan for candidate in candidates]
            settings = {"candidates": [candidate.values for candidate in candidates]}
            return self._combine(RunKind.CHOICE, settings, plans, request)
        return plan_trained_run(self.plan, request)

    def _combine(
        self, kind: RunKind, settings: dict[str, Any], plans: list["Plan"], request: Request
    ) -> Artifact:
        inputs = {}
        for number, plan in enumerate(plans):
            seed = plan.runs.shifted_seed(request.seed, self.plan)
            inner = request._replace(seed=seed, is_candidate=kind == RunKind.CHOICE)
            # The name is in the keys that users have stored, so it cannot change.
            inputs[f"part/{number}"] = plan.runs._model(inner)
        return STAGE.artifact(
            kind=kind, settings=settings | {"keeps_weights": request.keeps_weights}, inputs=inputs
        )

"""dvc.yaml follows from the stages, and shows what each one really reads."""

from simon.artifacts.artifact import with_ancestors
from simon.stages import STAGES
from simon.stages.plan import Plan
from simon.workflow.dvc_file import dvc_yaml
from simon.workflow.template import TEMPLATE


def test_the_repositorys_file_is_current():
    assert (TEMPLATE / "dvc.yaml").read_text() == dvc_yaml(), "Run `make generate`."


def test_each_stage_declares_what_it_reads_and_comes_after_that(tmp_path):
    (tmp_path / "params.yaml").write_text(
        "methods: {light: {matte: {model: dinov2}, saliency: {model: dinov2}}}"
    )
    runs = [Plan(tmp_path, method).run("intra", "sub-01") for method in ("simon", "light", "atm-s")]
    read = {}
    for artifact in with_ancestors(runs).values():
        read.setdefault(artifact.stage, set()).update(upstream.stage for upstream in artifact.inputs.values())
    order = list(STAGES)
    for name, upstream_stages in read.items():
        assert set(STAGES[name].reads) == upstream_stages
        assert all(order.index(upstream) < order.index(name) for upstream in upstream_stages)

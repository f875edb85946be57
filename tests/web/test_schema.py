"""Generated requests, valid and not, get no 5xx, and answers are as the OpenAPI document says."""

import os

import httpx
import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from serving import serving

schemathesis = pytest.importorskip("schemathesis")

EXAMPLES = int(os.environ.get("ASC_INDEX_FUZZ_EXAMPLES", 4))
FOLDERS = {"folder", "path", "paths", "index", "root", "recognizer", "copy_to", "link_to"}


def with_real_values(case, real, folder, is_real):
    """Random ids are never found, so half the cases get real ones. Folders are never random."""
    for part in (case.path_parameters, case.query, case.body):
        if not isinstance(part, dict):
            continue
        for name in part.keys() & real.keys() if is_real else ():
            part[name] = [real[name]] if isinstance(part[name], list) else real[name]
        for name in part.keys() & FOLDERS:
            if isinstance(part[name], str | list):
                part[name] = str(folder) if isinstance(part[name], str) else [str(folder)]
        if "confirm" in part:
            part["confirm"] = False  # the later cases need their face


@pytest.fixture
def api(own_index):
    """The real command. Its threads stay out of this process, where Hypothesis parses source:
    Python 3.11's `ast.parse` is not safe beside them."""
    with (
        serving(own_index, "--workers=1") as server,
        httpx.Client(
            base_url=f"http://127.0.0.1:{server['port']}",
            headers={"Authorization": f"Bearer {server['token']}"},
            timeout=120,
            trust_env=False,
        ) as client,
    ):
        yield client


def test_no_request_gets_a_server_error(api, tmp_path):
    from schemathesis.checks import not_a_server_error
    from schemathesis.specs.openapi.checks import (
        content_type_conformance,
        response_schema_conformance,
        status_code_conformance,
    )

    checks = [not_a_server_error, status_code_conformance]
    checks += [content_type_conformance, response_schema_conformance]
    schema = schemathesis.openapi.from_dict(api.get("/api/openapi.json").json())
    face = api.get("/api/search?prefer=wearing_hat").json()["hits"][0]["face"]
    photo = api.get(f"/api/faces/{face}").json()["photo"]
    real = {"face": face, "faces": face, "photo": photo, "name": "smiling", "with": "male"}
    token = {"Authorization": api.headers["Authorization"]}
    call = {"base_url": str(api.base_url), "headers": token, "timeout": 120}
    operations = [result.ok() for result in schema.get_all_operations()]
    assert len(operations) > 50
    operations = [each for each in operations if each.path != "/api/models/fetch"]  # no downloads

    for operation in operations:
        named = api.post("/api/people/name", json={"faces": [face], "name": "Grace"})
        real["person"] = named.json()["person"]
        real["search"] = api.post("/api/searches", json={"face": [face]}).json()["search"]
        cases = st.one_of([operation.as_strategy(mode) for mode in schemathesis.GenerationMode])

        @seed(0)
        @settings(
            max_examples=EXAMPLES,
            phases=[Phase.generate],
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
        )
        @given(cases, st.booleans())
        def fuzz(case, is_real):
            with_real_values(case, real, tmp_path / "sidecars", is_real)
            case.call_and_validate(checks=checks, **call)

        fuzz()

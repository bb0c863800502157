"""Whatever a release offered is still offered. Additions pass, unless a caller must use them."""

import ast
import inspect
import json
import pkgutil
import re

import pytest
from release import surface


@pytest.fixture(scope="module")
def pinned(release):
    return json.loads((release / "surface.json").read_bytes())


def parameters(signature):
    """(those that can be given by position, those that can be given by name, the required, the stars)."""
    its = ast.parse(f"def f{signature}: ...").body[0].args
    placed = [it.arg for it in (*its.posonlyargs, *its.args)]
    required = placed[: len(placed) - len(its.defaults)]
    required += [it.arg for it, default in zip(its.kwonlyargs, its.kw_defaults, strict=True) if not default]
    stars = {star for star, taken in (("*", its.vararg), ("**", its.kwarg)) if taken}
    return placed, {it.arg for it in (*its.args, *its.kwonlyargs)}, set(required), stars


def takes_every_call(then, now):
    placed, named, required, stars = parameters(then)
    now_placed, now_named, now_required, now_stars = parameters(now)
    in_order = placed == (now_placed if "*" in stars else now_placed[: len(placed)])
    return in_order and named <= now_named and now_required <= required and stars <= now_stars


def lost(then, now):
    return [f"{group}: {name}" for group in then for name in then[group] if name not in now.get(group, ())]


def newly_required(then, now):
    """A required field of a new, optional object binds no old caller."""
    return [
        f"{group}: {name}"
        for group, names in then.items()
        for name, status in now.get(group, {}).items()
        if status == "required" != names.get(name)
        and ("." not in name or any(it.startswith(name.rpartition(".")[0] + ".") for it in names))
    ]


def test_python_names_and_signatures(pinned):
    now = surface.python_names()
    broken = {
        name: f"{then} became {now.get(name)}"
        for name, then in pinned["python"].items()
        if now.get(name) != then
        and not (then[0] == now.get(name, " ")[0] == "(" and takes_every_call(then, now[name]))
    }
    assert broken == {}


def test_the_imports_that_the_docs_showed(pinned):
    for name in pinned["documented_imports"]:
        assert pkgutil.resolve_name(name) is not None


def test_the_entry_points(pinned):
    assert pinned["entry_points"].keys() <= surface.entry_points().keys()
    for name, target in pinned["entry_points"].items():  # an installed script still imports the old target
        main = pkgutil.resolve_name(target)
        assert main is pkgutil.resolve_name(surface.entry_points()[name])
        inspect.signature(main).bind()


def test_commands_and_flags(pinned):
    now = surface.commands()
    assert lost(pinned["commands"], now) + newly_required(pinned["commands"], now) == []


def test_variables(pinned):
    now = surface.variables()
    assert lost(pinned["variables"], now) == []


def test_ray_takes_the_flags_of_serve():
    from foreword.app.ray_serve import build

    given = {"allow_no_key": True, "allow_host": ["a.test"], "allow_origin": ["https://a.test"], "timeout": 9}
    given |= {"max_requests": 2, "max_body_bytes": 99, "no_training": True, "max_upload_bytes": 99}
    given |= {"queue": None, "model": "gpt2", "device": "cpu", "backend": "dense", "replicas": 2}
    assert type(build(given)).__name__ == "Application"


def test_request_and_response_fields(pinned, client):
    now = surface.service(client)
    requests, responses = pinned["requests"], pinned["responses"]
    assert lost(requests, now["requests"]) + newly_required(requests, now["requests"]) == []
    assert lost(responses, now["responses"]) == []
    sometimes_absent = [
        f"{reply}: {name}"
        for reply, fields in responses.items()
        for name, status in fields.items()
        if status == "required" != now["responses"][reply][name]
    ]
    assert sometimes_absent == []


def test_every_route_answers(pinned, client):
    """With no body and an unknown id, a route that exists finds fault with these, and not with the path."""
    assert set(pinned["routes"]) <= set(surface.service(client)["routes"])
    for route in pinned["routes"]:
        method, path = re.sub(r"\{\w+\}", "unknown", route).split()
        reply = client.request(method, path)
        if "{" in route:
            assert reply.status_code == 404 and f"{{{reply.json()['error']['param']}}}" in route, route
        else:
            assert reply.status_code == (400 if method == "POST" else 200), route


@pytest.mark.parametrize(
    ("then", "now", "passes"),
    [
        ("(a, b=...)", "(a, b=..., c=..., *, d=...)", True),
        ("(a, *, b=..., c=...)", "(a=..., c=..., *, b=..., **more)", True),
        ("(a, b=...)", "(a)", False),
        ("(a, b)", "(a, c)", False),
        ("(a, b)", "(b, a)", False),
        ("(a, b=...)", "(a, c=..., b=...)", False),
        ("(a, b=...)", "(a, *, b=...)", False),
        ("(a)", "(a, /)", False),
        ("(a, b=...)", "(a, b)", False),
        ("(a)", "(a, *, b)", False),
        ("(*many)", "(a=..., *many)", False),
        ("(a, **more)", "(a)", False),
    ],
)
def test_which_changes_to_a_signature_pass(then, now, passes):
    assert takes_every_call(then, now) is passes


def test_which_changes_to_fields_pass():
    then = {"route": {"a": "required", "b": "optional", "b.c": "optional"}}
    added = {"route": then["route"] | {"a": "optional", "d": "optional", "d.e": "required"}, "other": {}}
    assert lost(then, added) + newly_required(then, added) == []
    changed = {"route": {"b": "required", "b.c": "optional", "b.f": "required", "g": "required"}}
    assert lost(then, changed) == ["route: a"]
    assert newly_required(then, changed) == ["route: b", "route: b.f", "route: g"]

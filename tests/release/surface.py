"""Describes the public surface of whichever Foreword is imported, in a form that JSON can hold."""

import dataclasses
import dis
import inspect
import pkgutil
import re
import tomllib
from importlib import import_module
from pathlib import Path
from typing import Literal, get_args, get_origin

import foreword
import typer.main
from pydantic_settings import BaseSettings

ROOT = Path(foreword.__file__).parent
PRIVATE = {"foreword.decoding.Generator.__init__"}  # it takes a private type
OPERATORS = {f"__{name}__" for name in ("and", "or", "invert", "rshift", "getitem", "iter", "len")}
PAGES = ["GET /", "HEAD /", "GET /jobs", "GET /openapi.json", "HEAD /health"]  # not in the OpenAPI document


def entry_points():
    return tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]


def documented_imports():
    text = "\n".join(path.read_text("utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
    found = set(re.findall(r"(?<![\w./-])foreword(?:\.\w+)+(?::\w+)?", text))
    for module, names in re.findall(r"from (foreword[\w.]*) import ([\w, ]+)", text):
        found |= {f"{module}:{name.strip()}" for name in names.split(",")}
    return sorted(found)


def python_names():
    """Each name in an `__all__`, and each public member of such a class."""
    exported = {}
    for path in sorted([*ROOT.glob("*.py"), *_package_files(ROOT)]):
        if re.search(r"^__all__\b.*= [\[(](?![\])])", path.read_text("utf-8"), re.MULTILINE):
            parts = ("foreword", *path.relative_to(ROOT).with_suffix("").parts)
            module = import_module(".".join(parts).removesuffix(".__init__"))
            exported |= {f"{module.__name__}.{name}": getattr(module, name) for name in module.__all__}
    described = {}
    for name, value in exported.items():
        described[name] = _described(value)
        if inspect.isclass(value):
            described |= {f"{name}.{member}": text for member, text in _members(value).items()}
            described |= {f"{name} < {base}": "base class" for base in _bases(value, exported)}
    return {name: text for name, text in described.items() if name not in PRIVATE}


def _package_files(folder):
    for package in (path.parent for path in folder.glob("*/__init__.py")):
        yield from (*package.glob("*.py"), *_package_files(package))


def _is_ours(kind):
    return kind.__module__.startswith("foreword.")


def _described(value):
    if inspect.isclass(value):
        return "class"
    if inspect.isroutine(value) and callable(value):  # a cached_property is a routine to `inspect`
        return signature(value)
    return f"constant {value!r}" if isinstance(value, int | str) else "attribute"


def signature(function):
    """Its names, kinds and order, with `...` for any default."""
    parameters = [
        it.replace(annotation=it.empty, default=it.empty if it.default is it.empty else ...)
        for it in inspect.signature(function).parameters.values()
        if it.name != "self"
    ]
    return str(inspect.Signature(parameters)).replace("Ellipsis", "...")


def _members(kind):
    members = {}
    for owner in filter(_is_ours, kind.__mro__):
        for name in vars(owner):
            if name in OPERATORS:
                members[name] = "operator"
            elif name in ("__init__", "__call__") or not name.startswith("_"):
                members[name] = _described(getattr(kind, name))
        if inspect.isfunction(init := vars(owner).get("__init__")):
            stored = (it.argval for it in dis.get_instructions(init) if it.opname == "STORE_ATTR")
            members |= {name: "attribute" for name in stored if not name.startswith("_")}
    if dataclasses.is_dataclass(kind):
        members |= {it.name: "attribute" for it in dataclasses.fields(kind) if not it.name.startswith("_")}
    return dict(sorted(members.items()))


def _bases(kind, exported):
    public = {value: name for name, value in exported.items() if inspect.isclass(value)}
    bases = (base for base in kind.__mro__[1:] if base not in (object, BaseException))
    return [base.__name__ for base in bases if base in public or not _is_ours(base)]


def _commands(command=None, name="foreword", parent=None):
    if command is None:
        main = pkgutil.resolve_name(entry_points()["foreword"])
        command = typer.main.get_command(inspect.getmodule(main).app)
    context = command.context_class(command, parent, **command.context_settings)
    yield name, [it for it in command.get_params(context) if not getattr(it, "hidden", False)]
    for child, subcommand in getattr(command, "commands", {}).items():
        yield from _commands(subcommand, f"{name} {child}", context)


def commands():
    """For each command, every way to give it an argument."""
    described = {}
    for name, parameters in _commands():
        described[name] = its = {}
        arguments = [it for it in parameters if it.param_type_name == "argument"]
        for it in parameters:
            if it in arguments:
                forms = [f"argument {arguments.index(it) + 1}: {it.name}"]
            else:
                forms = [flag if it.is_flag else f"{flag} VALUE" for flag in (*it.opts, *it.secondary_opts)]
            its |= dict.fromkeys(forms, "optional") | {forms[0]: "required" if it.required else "optional"}
            if get_origin(kind := it.type_descriptor.annotation) is Literal:
                its |= {f"{forms[0]} = {choice}": "choice" for choice in get_args(kind)}
            if it.multiple or it.nargs == -1:
                its[f"{forms[0]}, repeated"] = "optional"
    return described


def variables():
    """For each reader of `FOREWORD_*` variables, those that it reads."""
    described = {
        name: {it.envvar: it.opts[0] for it in parameters if it.envvar} for name, parameters in _commands()
    }
    import_module("foreword.decoding")  # which defines the settings
    described["settings"] = {
        f"{kind.model_config['env_prefix']}{field}".upper(): "setting"
        for kind in filter(_is_ours, BaseSettings.__subclasses__())
        for field in kind.model_fields
    }
    in_compose = re.findall(r"\$\{(FOREWORD_\w+)", (ROOT / "compose.yaml").read_text())
    described["compose.yaml"] = dict.fromkeys(in_compose, "setting")
    return {reader: names for reader, names in described.items() if names}


def service(client):
    """The routes, and the fields of their requests and responses, from a running server's own document."""
    document = client.get("/openapi.json").json()
    schemas, routes, requests, responses = document["components"]["schemas"], list(PAGES), {}, {}
    for path, operations in document["paths"].items():
        for method in sorted(operations.keys() - {"parameters"}):
            routes.append(route := f"{method.upper()} {path}")
            for media, body in operations[method].get("requestBody", {}).get("content", {}).items():
                requests[f"{route} {media}"] = _fields(body["schema"], schemas)
            for status, reply in operations[method]["responses"].items():
                for media, body in reply["content"].items():
                    title = f"{route} {status} {media}" if status < "400" else "any error"
                    responses[title] = _fields(body["schema"], schemas)
    return {"routes": routes, "requests": requests, "responses": responses}


def _alternatives(schema, schemas, inside):
    """Each with the names of the schemas that hold it, so that one which holds itself is followed once."""
    if "$ref" in schema:
        if (name := schema["$ref"].rpartition("/")[2]) not in inside:
            yield from _alternatives(schemas[name], schemas, (*inside, name))
    elif options := schema.get("anyOf") or schema.get("oneOf"):
        for option in options:
            yield from _alternatives(option, schemas, inside)
    elif "contentSchema" in schema:
        yield from _alternatives(schema["contentSchema"], schemas, inside)
    else:
        yield schema, inside


def _fields(schema, schemas, path="", inside=()):
    """Fields by dotted path. One is required if every form of the object that holds it requires it."""
    fields, options = {}, list(_alternatives(schema, schemas, inside))
    objects = [option for option, _ in options if "properties" in option]
    for option, within in options:
        for value in option.get("enum", [option.get("const")]):
            if isinstance(value, str):
                fields[f"{path} = {value}"] = "choice"
        if isinstance(option.get("items"), dict):
            fields |= _fields(option["items"], schemas, f"{path}[]", within)
        for name, child in option.get("properties", {}).items():
            required = all(name in it.get("required", ()) for it in objects)
            fields[place := f"{path}.{name}".removeprefix(".")] = "required" if required else "optional"
            fields |= _fields(child, schemas, place, within)
    return fields


def describe(client):
    return {
        "entry_points": entry_points(),
        "documented_imports": documented_imports(),
        "python": python_names(),
        "commands": commands(),
        "variables": variables(),
        **service(client),
    }

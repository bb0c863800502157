"""Foreword's own routes, on a real server with GPT-2."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from servers import events, refusal


def test_health_says_loading_until_the_model_is_ready(server):
    first = server.first_health
    assert (first.status_code, first.json()["error"]["code"]) == (503, "loading") and first.headers[
        "Retry-After"
    ]
    assert server.get("/health").json() == {"status": "ok"}


def test_generate(server):
    rule = {"include": ["winter", ["lake", "pool"]], "exclude": ["cold"]}
    body = server.post(
        "/generate", json={"prompt": "The weather is", "constraints": rule, "max_tokens": 16}
    ).json()
    assert list(body) == ["model", "guidance", "constraint_logprob", "choices", "usage", "timings"]
    [choice] = body["choices"]
    assert set(choice) == {"text", "finish_reason", "logprob", "token_ids", "matches", "forcing"}
    assert (body["model"], body["guidance"]) == ("gpt2", "exact") and body["constraint_logprob"] < 0
    assert body["usage"] == {"prompt_tokens": 3, "completion_tokens": len(choice["token_ids"])}
    assert {match["path"] for match in choice["matches"]} == {"include[0]", "include[1]"}
    assert all(choice["text"][match["start"] : match["end"]] == match["text"] for match in choice["matches"])


@pytest.mark.parametrize(("decoding", "count"), [("sample", 8), (None, 2)])  # SMC holds a few words back
def test_a_stream_is_its_pieces_then_the_whole_response(server, decoding, count):
    request = {
        "prompt": "Tokyo is",
        "constraints": {"include": ["東京", "🙂"]},
        "decoding": decoding,
        "seed": 1,
        "n": 2,
        "max_tokens": 12,
    }
    with server.stream("POST", "/generate", json=request | {"stream": True}) as reply:
        assert reply.headers["Content-Type"].startswith("text/event-stream")
        *pieces, whole, done = events(reply)
    assert (
        done == "[DONE]" and len(pieces) > count and all(list(piece) == ["index", "text"] for piece in pieces)
    )
    assert whole["choices"] == server.post("/generate", json=request).json()["choices"]
    for index, choice in enumerate(whole["choices"]):
        assert "".join(piece["text"] for piece in pieces if piece["index"] == index) == choice["text"]
        assert "東京" in choice["text"] and "🙂" in choice["text"] and "\ufffd" not in choice["text"]


def test_the_default_model_streams_without_being_told_to_sample(server):
    request = {"prompt": "The weather is", "min_tokens": 6, "max_tokens": 6, "stream": True}
    with server.stream("POST", "/generate", json=request) as reply:
        assert len(list(events(reply))) > 3
    assert [server.head(path).status_code for path in ("/", "/health")] == [200, 200]


def test_beam_search_streams_only_its_result(server):
    with server.stream("POST", "/generate", json={"beams": 2, "max_tokens": 4, "stream": True}) as reply:
        whole, done = events(reply)
    assert whole["choices"][0]["text"] and done == "[DONE]"


def test_a_stream_that_is_refused_keeps_its_status(server):
    request = {"constraints": {"include": ["owl"], "exclude": ["owl"]}, "stream": True}
    assert refusal(server.post("/generate", json=request)) == (400, "unsatisfiable")


def test_requests_at_once_get_their_own_answers(server):
    def text(word):
        request = {"constraints": {"include": [word]}, "max_tokens": 4, "seed": 1}
        return server.post("/generate", json=request).json()["choices"][0]["text"]

    keywords = ["owl", "fox", "elk"]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(text, keywords)) == list(map(text, keywords))


def test_a_client_that_hangs_up_gives_up_its_place(server):
    # Each would fill the batch for minutes, and the last request's timeout would run out behind them.
    for _ in range(4):
        with pytest.raises(httpx.ReadTimeout):
            server.post(
                "/generate", json={"n": 64, "seed": 0, "min_tokens": 1000, "max_tokens": 1000}, timeout=0.5
            )
    assert server.post("/generate", json={"max_tokens": 2}).status_code == 200


def test_models(server):
    listed = server.get("/v1/models").json()
    assert listed["object"] == "list"
    assert {entry["id"]: entry["hmm_states"] for entry in listed["data"]} == {
        "gpt2": 4096,
        "gpt2-commongen": 4096,
        "gpt2-commongen-supervised": 4096,
        "gpt2-keywords": 4096,
        "gpt2-large-commongen": 4096,
        "gpt2-large-commongen-supervised": 4096,
        "smollm2": 4096,
    }
    assert server.get("/v1/models/gpt2").json() == listed["data"][0]
    assert refusal(server.get("/v1/models/openai-community/gpt2")) == (404, "not_found")


def test_a_client_names_no_folder(server, tiny_folder):
    for name in (tiny_folder, "../models/gpt2", "~", ""):
        assert refusal(server.post("/generate", json={"model": name})) == (404, "not_found")


def test_check(server):
    body = server.post("/check", json={"text": " a dog", "constraints": {"include": ["dog", "cat"]}}).json()
    assert body["satisfied"] is False and [violation["path"] for violation in body["violations"]] == [
        "include[1]"
    ]
    assert body["matches"] == [{"path": "include[0]", "text": "dog", "start": 3, "end": 6}]
    for size, clauses in ((200_001, 1), (20_001, 100)):
        request = {"text": "a" * size, "constraints": {"include": ["a"] * clauses}}
        assert refusal(server.post("/check", json=request)) == (400, "too_complex")


@pytest.mark.parametrize(
    ("body", "status", "code", "param"),
    [
        (
            '{"constraints": {"include": ["dog", "cat", "bird"]}, "max_tokens": 2}',
            400,
            "unsatisfiable",
            "max_tokens",
        ),
        ('{"max_token": 2}', 400, "invalid_request", "max_token"),
        ('{"prompt": "%s"}' % ("word " * 1100), 400, "invalid_request", "prompt"),
        ('{"prompt": "\\ud800"}', 400, "invalid_request", "prompt"),
        ('{"\\ud800": 1}', 400, "invalid_request", "?"),
        ('{"temperature": NaN}', 400, "invalid_request", "temperature"),
        ('{"constraints": {"exclude": ["a"], "exclude": ["b"]}}', 400, "invalid_request", None),
        ('{"constraints": {"regex": "(a{200}){101}"}}', 400, "too_complex", "constraints.regex"),
        ('{"model": "openai-community/gpt2"}', 404, "not_found", "model"),
        ("[]", 400, "invalid_request", None),
        ("{", 400, "invalid_request", None),
        ("[" * 100_000, 400, "invalid_request", None),
        (json.dumps({"stop": [[]] * 200_000}), 400, "too_complex", None),
        ('{"prompt": "%s"}' % ("word " * 400_000), 400, "invalid_request", "prompt"),
        (" " * 3_000_000, 413, "too_large", None),
    ],
    ids=lambda value: str(value)[:24],
)
def test_errors_have_one_shape(server, body, status, code, param):
    reply = server.post("/generate", content=body)
    error = reply.json()["error"]
    assert (reply.status_code, error["code"], error["param"]) == (status, code, param) and error["message"]


def test_an_unknown_route_has_that_shape_too(server):
    assert server.get("/nothing").json()["error"]["code"] == "not_found"
    assert server.get("/generate").status_code == 405
    assert "/generate" in server.get("/openapi.json").json()["paths"]

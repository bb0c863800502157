"""Requests that share the model's steps."""

import threading

import pytest
import tiny
import torch
from foreword.decoding.engine import batch as batching
from foreword.decoding.engine import compiling
from foreword.decoding.engine.batch import Batch
from foreword.decoding.engine.generation import Generation
from foreword.decoding.engine.scheduler import Scheduler
from foreword.decoding.request import read_request
from foreword.errors import InvalidRequest, Unsatisfiable
from foreword.lm import sequence_group

BODIES = [
    {"prompt": "The weather is", "constraints": {"include": ["winter"]}, "beams": 3, "max_tokens": 6},
    {"prompt": "We went to the", "constraints": {"exclude": ["the"]}, "seed": 1, "n": 2, "max_tokens": 8},
    {"constraints": {"include": ["kite"]}, "decoding": "greedy", "max_tokens": 4},
]


def texts(response):
    return [choice.text for choice in response.choices]


def job(generator, **body):
    return Generation(generator._model, read_request(body))


@pytest.fixture
def passes(monkeypatch):
    """How many requests each pass of the network served."""
    sizes, read = [], sequence_group._forward
    monkeypatch.setattr(
        sequence_group, "_forward", lambda network, some: sizes.append(len(some)) or read(network, some)
    )
    return sizes


@pytest.mark.parametrize("threads", [1, 2])
def test_requests_in_a_batch_get_what_they_get_alone(gpt2, passes, threads, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    hopeless = {"constraints": {"include": ["owl", "fox"]}, "max_tokens": 1}
    refused, unknown, wrong, *answered = gpt2.generate_batch([hopeless, {"promt": "A"}, "A", *BODIES])
    assert (
        isinstance(refused, Unsatisfiable) and unknown.param == "promt" and isinstance(wrong, InvalidRequest)
    )
    assert passes[0] == 3 and len(passes) <= 8
    assert list(map(texts, answered)) == [texts(gpt2.generate(**body)) for body in BODIES]


def test_a_batch_is_a_list():
    assert tiny.generator().generate_batch([]) == []
    for wrong in ({"prompt": "a"}, None):
        with pytest.raises(InvalidRequest, match="list of requests"):
            tiny.generator().generate_batch(wrong)


def test_requests_join_and_leave_between_steps(gpt2, passes):
    batch, ended = Batch(), []
    batch.add("long", job(gpt2, seed=0, min_tokens=6, max_tokens=6))
    for step in range(6):
        if step == 2:
            batch.add("short", job(gpt2, prompt="Two words", beams=2, min_tokens=2, max_tokens=2))
        ended += [(step, tag) for tag, _ in batch.step()]
    assert (passes, ended, len(batch)) == ([1, 1, 2, 2, 1, 1], [(3, "short"), (5, "long")], 0)


def test_refusals_keep_their_order_whichever_thread_finds_them_first():
    hopeless = [job(tiny.generator(), constraints={"include": ["a"], "exclude": ["a"]}) for _ in range(3)]
    last_begun, first, last = threading.Event(), hopeless[0].compile, hopeless[2].compile
    hopeless[0].compile = lambda: (last_begun.wait(60), first())
    hopeless[2].compile = lambda: (last_begun.set(), last())
    batch, places = Batch(patience=60), []
    for place, each in enumerate(hopeless):
        batch.add(place, each)
    while batch:
        places += [place for place, _ in batch.step()]
    assert last_begun.is_set() and places == [0, 1, 2]


def test_a_request_that_breaks_the_pass_harms_no_other(gpt2):
    batch, outcomes, broken = Batch(), {}, job(gpt2, max_tokens=4)
    broken._prompt = broken._prompt._replace(read=[10**6])  # no such token
    batch.add("sound", job(gpt2, **BODIES[0]))
    batch.step()
    batch.add("broken", broken)
    while batch:
        outcomes.update(batch.step())
    assert isinstance(outcomes["broken"], IndexError)
    assert texts(outcomes["sound"]) == texts(gpt2.generate(**BODIES[0]))


def test_a_batch_is_bounded_but_takes_any_one_request():
    for body in ({"n": 100}, {"n": 16, "max_tokens": 4096}):
        generator, batch = tiny.generator(), Batch()
        large = job(generator, **body)
        assert batch.has_room_for(large)
        batch.add("large", large)
        assert not batch.has_room_for(job(generator))


def test_requests_wait_while_the_tables_are_too_large(gpt2, passes, monkeypatch):
    monkeypatch.setattr(batching, "TABLE_BYTES", 1)
    monkeypatch.setattr(compiling, "_THREADS", 1)
    assert all(response.choices for response in gpt2.generate_batch(BODIES)) and set(passes) == {1}


def test_the_scheduler_answers_other_threads_and_skips_what_was_cancelled():
    entered, release = threading.Event(), threading.Event()
    logits = tiny.random_logits(0, len(tiny.ASCII) + 1)
    slow = tiny.generator(logits_of=lambda tokens: (entered.set(), release.wait(60), logits(tokens))[2])
    generator, scheduler = tiny.generator(), Scheduler()
    first = scheduler.submit(job(slow, seed=0))
    assert entered.wait(60)
    cancelled = scheduler.submit(dropped := job(generator))
    refused = scheduler.submit(job(generator, constraints={"include": ["a"], "exclude": ["a"]}))
    many = [scheduler.submit(job(generator, seed=seed, n=30, max_tokens=3)) for seed in range(5)]
    assert cancelled.cancel()
    release.set()
    assert texts(first.result(60)) == texts(generator.generate(seed=0))
    assert isinstance(refused.exception(60), Unsatisfiable)
    for seed, future in enumerate(many):
        assert texts(future.result(60)) == texts(generator.generate(seed=seed, n=30, max_tokens=3))
    assert dropped.table_bytes == 0


def test_a_request_that_is_slow_to_compile_stalls_no_other():
    generator, scheduler, entered, release = (
        tiny.generator(),
        Scheduler(),
        threading.Event(),
        threading.Event(),
    )
    slow = job(generator, seed=1)
    slow.compile = lambda compile=slow.compile: (entered.set(), release.wait(60), compile())
    waiting = scheduler.submit(slow)
    assert entered.wait(60)
    other = scheduler.submit(job(generator, seed=2, min_tokens=32, max_tokens=32))
    assert len(other.result(10).choices[0].token_ids) == 32 and not waiting.done()
    release.set()
    assert texts(waiting.result(60)) == texts(generator.generate(seed=1))


def test_a_step_that_fails_as_a_whole_leaves_the_scheduler_running(monkeypatch):
    scheduler = Scheduler()
    with monkeypatch.context() as patch:
        patch.setattr(compiling, "wait", lambda *_: 1 / 0)
        assert isinstance(scheduler.submit(job(tiny.generator())).exception(60), ZeroDivisionError)
    assert scheduler.submit(job(tiny.generator())).result(60).choices


def test_long_prompts_join_in_different_steps(monkeypatch):
    joined, scheduler = [], Scheduler()
    add, step = Batch.add, Batch.step
    monkeypatch.setattr(Batch, "add", lambda *arguments: joined.append("+") or add(*arguments))
    monkeypatch.setattr(Batch, "step", lambda batch: joined.append(" ") or step(batch))
    with scheduler._changed:
        futures = [scheduler.submit(job(tiny.generator(), prompt="a" * 600, max_tokens=2)) for _ in range(5)]
    assert all(future.result(60).choices for future in futures) and "".join(joined).split() == [
        "++",
        "++",
        "+",
    ]


def test_a_cancelled_job_leaves_before_the_next_step():
    seen, begun, cancelled = [], threading.Event(), threading.Event()
    logits = tiny.random_logits(0, len(tiny.ASCII) + 1)

    def logits_of(tokens):
        seen.append(len(tokens))
        if len(tokens) == 2:
            begun.set()
            cancelled.wait(60)
        return logits(tokens)

    scheduler = Scheduler()
    future = scheduler.submit(job(tiny.generator(logits_of=logits_of), min_tokens=20))
    assert begun.wait(60) and future.cancel()
    cancelled.set()
    assert scheduler.submit(job(tiny.generator(), min_tokens=20)).result(60).choices
    assert max(seen) == 2

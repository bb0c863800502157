import threading

import pytest
import servers
import tiny


@pytest.fixture(scope="session")
def server():
    """`foreword serve` with GPT-2 and a key."""
    with servers.command(FOREWORD_API_KEY=servers.KEY) as client:
        client.first_health = client.get("/health")
        client.wait_until_ready()
        yield client


@pytest.fixture
def gate():
    """A tiny model that stops before its fourth token until `gate.open` is set."""

    class Gate:
        reached, open, lengths = threading.Event(), threading.Event(), []

    logits = tiny.random_logits(0, len(tiny.ASCII) + 1)

    def logits_of(tokens):
        Gate.lengths.append(len(tokens))
        if len(tokens) == 3:
            Gate.reached.set()
            Gate.open.wait(60)
        return logits(tokens)

    tiny.generator().generate("", seed=0, min_tokens=8)  # or compiling kernels would use up a short deadline
    Gate.generator = tiny.generator(logits_of=logits_of)
    yield Gate
    Gate.open.set()

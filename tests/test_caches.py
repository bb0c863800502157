from foreword.constraints import include
from foreword.constraints.automata.compile import compile_parts
from foreword.utils import caches


def test_a_cache_holds_no_more_than_its_bytes():
    calls = []
    block = caches.bounded(1, size=len)(lambda size: calls.append(size) or bytes(size))
    for size in (600_000, 600_000, 2_000_000, 2_000_000, 600_000, 500_000, 600_000):
        assert len(block(size)) == size
    assert calls == [600_000, 2_000_000, 2_000_000, 500_000, 600_000]


def test_a_keyword_is_compiled_once_until_the_caches_are_cleared():
    def automaton():
        return compile_parts(include("heron"), "")[0].dfa

    first = automaton()
    assert automaton() is first
    caches.clear_all()
    assert automaton() is not first

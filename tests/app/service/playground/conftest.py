"""Chromium drives the playground. SCREENSHOTS names a folder that keeps its pictures."""

import os
import string
import threading
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest
import servers
import tiny
from browsing import error_beside
from foreword.decoding import Generator
from playwright.sync_api import expect, sync_playwright

PIECES = [*string.ascii_letters, *string.digits, *string.punctuation, " ", "\n", "🙂"]


@pytest.fixture(scope="module")
def browser():
    path = servers.program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic", "--disable-gpu"])


@pytest.fixture(scope="module")
def tiny_server():
    """Under every model's name is one that writes random characters. It waits at `hold` until `go` is set."""
    logits, hold, go = tiny.random_logits(0, len(PIECES) + 1), [], threading.Event()

    def logits_of(tokens):
        if hold and "".join(PIECES[token - 1] for token in tokens).endswith(tuple(hold)):
            go.wait(60)
        return logits(tokens)

    model = tiny.generator(PIECES, logits_of)._model
    model.lm.context = 1024
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("foreword.decoding.loading.load_named", lambda name, *_: replace(model, name=name))
        with servers.app_around(Generator(replace(model, name="gpt2"))) as client:
            client.hold, client.go = hold, go
            yield client


@pytest.fixture
def hold(tiny_server):
    """Has the model wait once it has read a given text, until the returned function is called."""

    def release():
        tiny_server.hold.clear()
        tiny_server.go.set()

    def hold(text):
        tiny_server.go.clear()
        tiny_server.hold.append(text)
        return release

    yield hold
    release()


@contextmanager
def visits(browser, tiny_server):
    """No script may fail, and nothing may be asked of another server."""
    contexts, faults = [], []

    def visit(server=tiny_server, key=None, size=(1240, 690), **options):
        viewport, permissions = {"width": size[0], "height": size[1]}, ["clipboard-read", "clipboard-write"]
        contexts.append(browser.new_context(viewport=viewport, permissions=permissions, **options))
        page, address = contexts[-1].new_page(), str(server.base_url)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
        page.goto(address)
        if key:
            expect(error_beside(page, "key")).to_contain_text("needs its API key")
            page.keyboard.type(key)
            expect(page.get_by_role("alert")).to_have_count(0)
        expect(page.locator("#model")).to_contain_text("default (")
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def visit(browser, tiny_server):
    """Opens the page in a window of its own."""
    with visits(browser, tiny_server) as visit:
        yield visit


@pytest.fixture(scope="module")
def shared_page(browser, tiny_server):
    with visits(browser, tiny_server) as visit:
        yield visit()


@pytest.fixture
def page(shared_page):
    """An empty form. A new window would take longer than most tests do."""
    shared_page.evaluate("""async () => {
        document.forms.request.reset();
        (await import("./playground/form.js")).fillForm({ constraints: {} });
        (await import("./playground/switching.js")).chooseModel("");
    }""")
    return shared_page


@pytest.fixture
def shoot(tmp_path):
    folder = Path(os.environ.get("SCREENSHOTS", tmp_path))
    return lambda page, name: page.screenshot(path=folder / f"{name}.png", full_page=True)

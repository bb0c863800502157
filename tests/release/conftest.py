from pathlib import Path

import pytest
import servers
import tiny

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.json"))


@pytest.fixture(scope="module", params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def client(home):
    with servers.app_around(tiny.generator()) as client:
        yield client

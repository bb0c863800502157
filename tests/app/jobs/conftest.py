import pytest
import servers
from foreword.decoding import Generator
from sentencepiece_model import SENTENCES


@pytest.fixture(scope="session")
def tiny_generator(tiny_folder):
    return Generator.load(tiny_folder)


@pytest.fixture
def api(home, tiny_generator):
    """The routes with no worker behind them. `api.corpus` is a data set's id."""
    with servers.app_around(tiny_generator, max_upload_bytes=200_000) as client:
        client.corpus = servers.upload(client, "\n".join(SENTENCES)).json()["id"]
        yield client

import functools

import pytest

from tests import checkpoints


@pytest.fixture(scope="session")
def make_checkpoint(tmp_path_factory):
    """Gives the `Made` checkpoint of a kind. Tests share it, so one that changes it works on a copy."""
    root = tmp_path_factory.mktemp("checkpoints")
    return functools.cache(lambda kind: checkpoints.make(kind, root / kind))


@pytest.fixture(scope="session", params=checkpoints.KINDS)
def made(request, make_checkpoint):
    return make_checkpoint(request.param)

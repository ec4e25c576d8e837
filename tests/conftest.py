import pytest

from takt import catalog
from tests import processes

pytest_plugins = ["tests.services"]


@pytest.fixture(scope="session")
def starter_repository(tmp_path_factory):
    """A repository that holds the starter model. Tests only read it."""
    home = tmp_path_factory.mktemp("starter")
    repository = home / "model_repository"
    env = {"TAKT_HOME": home, "TAKT_REPOSITORY": repository}
    export = processes.takt("export", catalog.STARTER_CHECKPOINT, env=env)
    assert export.returncode == 0, export.stderr
    return repository


@pytest.fixture(scope="session")
def served(starter_repository, tmp_path_factory):
    """`takt serve` on the starter, shared by all tests: see `processes.Server`. Leave it running."""
    with processes.serve("--repository", starter_repository, home=tmp_path_factory.mktemp("home")) as server:
        yield server

"""Tests marked `deploy` need the tools of scripts/check_deploy.sh, and run only with `-m deploy`."""


def pytest_configure(config):
    config.addinivalue_line("markers", "deploy: needs the tools that scripts/check_deploy.sh installs")


def pytest_collection_modifyitems(config, items):
    if "deploy" not in config.option.markexpr:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("deploy")])
        items[:] = [item for item in items if not item.get_closest_marker("deploy")]

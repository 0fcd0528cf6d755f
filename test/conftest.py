import pytest


def pytest_addoption(parser):
    parser.addoption("--shard", metavar="K/N", help="run the K-th of N shares of the tests")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Deals the tests out by their sorted names, which are the same in each process."""
    if not (shard := config.getoption("--shard")):
        return
    number, count = map(int, shard.split("/"))
    if not 1 <= number <= count:
        raise pytest.UsageError(f"there is no shard {number} of {count}")
    own = set(sorted(item.nodeid for item in items)[number - 1 :: count])
    config.hook.pytest_deselected(items=[item for item in items if item.nodeid not in own])
    items[:] = [item for item in items if item.nodeid in own]

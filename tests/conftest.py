import pytest


def pytest_collection_modifyitems(items):
    """The longest test starts first, so that the others fill the time beside it."""
    items.sort(key=lambda item: "proves_every_core_overload" not in item.name)


@pytest.fixture(autouse=True, scope="session")
def own_caches(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("caches")))
        yield

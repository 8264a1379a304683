"""The longest test starts first, so that the others fill the time beside it."""


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: "proves_every_core_overload" not in item.name)

from lowering_tests.cli import entry_point

entry_point()

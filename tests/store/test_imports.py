import subprocess
import sys

PROBE = """
import importlib, pkgutil, sys
import recalletta.store
names = [m.name for m in pkgutil.walk_packages(recalletta.store.__path__, "recalletta.store.")]
for name in names:
    for loaded in [known for known in sys.modules if known.startswith("recalletta.store")]:
        del sys.modules[loaded]
    importlib.import_module(name)
"""


def test_any_module_of_the_store_can_be_imported_first(machine):
    subprocess.run([sys.executable, "-c", PROBE], env=machine.environment(), check=True)

import importlib
import pkgutil

import pytest


@pytest.mark.parametrize("name", ["sightlist", "sightlist_export", "sightlist_calibration"])
def test_every_module_imports(name):
    """Before Python 3.14 annotations are evaluated on import, so CI also runs this on 3.12."""
    search_path = importlib.import_module(name).__path__
    module_names = [module.name for module in pkgutil.walk_packages(search_path, f"{name}.")]
    assert len(module_names) > 5
    for module_name in module_names:
        if not module_name.endswith((".__main__", ".migrations.env")):  # these run on import
            importlib.import_module(module_name)

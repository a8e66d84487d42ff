"""Attaches millrun's listeners when pytest or unittest is imported."""
import os
import sys


class _Finder:
    def find_spec(self, name, path=None, target=None):
        if name not in ("_pytest", "unittest.runner") or "MILLRUN_INSIDE" in os.environ:
            return None
        import millrun_listener

        return millrun_listener.importing(name, path)

    def find_module(self, name, path=None):
        return None


def _run_the_shadowed_module():
    here = os.path.dirname(__file__)
    own, place = sys.modules.pop(__name__), sys.path.index(here)
    del sys.path[place]
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = own
    finally:
        sys.path.append(here)


if sys.version_info >= (3, 6):
    sys.meta_path.insert(0, _Finder())
    _run_the_shadowed_module()

"""Writes the results of pytest and unittest for millrun. PYTEST_DONT_REWRITE"""
import os
import sys

# Bound now, since tests patch them.
from json import dumps
from os import write

OUT = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "out")


class Log:
    """One run of a runner. Until it ends, runners that its tests start keep silent."""

    def __init__(self, runner):
        name = os.path.join(OUT, "events." + os.urandom(8).hex())
        self.fd = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self.keys = 0
        os.environ["MILLRUN_INSIDE"] = "1"
        self.write(runner=runner)

    def write(self, **event):
        try:
            write(self.fd, dumps(event).encode() + b"\n")
        except OSError:
            pass  # The log then has no end, which is noticed.

    def start(self, file, titles, name):
        self.keys += 1
        self.write(key=self.keys, file=file, titles=titles, name=name)
        return self.keys

    def finish(self, key, status, message=""):
        self.write(key=key, status=status, message=message[:2000])

    def end(self, failed):
        self.write(end=True, failed=failed)
        os.environ.pop("MILLRUN_INSIDE", None)


def importing(name, path):
    if name == "_pytest":
        offer_plugin()
        return None
    from importlib.machinery import PathFinder

    spec = PathFinder.find_spec(name, path)
    if spec is not None and hasattr(spec.loader, "__dict__"):
        execute = spec.loader.exec_module

        def exec_module(module):
            execute(module)
            listen_to_unittest(module.TextTestRunner)

        spec.loader.exec_module = exec_module
    return spec


def other_plugins():
    return [name for name in os.environ.pop("PYTEST_PLUGINS", "").split(",") if name not in ("", __name__)]


def offer_plugin():
    os.environ["PYTEST_PLUGINS"] = ",".join(other_plugins() + [__name__])


def pytest_addoption(pluginmanager):
    # The earliest hook: before any conftest.py can fail or start a process.
    others = other_plugins()
    if others:
        os.environ["PYTEST_PLUGINS"] = ",".join(others)
    if "MILLRUN_INSIDE" not in os.environ and not {"--version", "-V", "--help", "-h", "--collect-only", "--co"} & set(sys.argv):
        pluginmanager.register(PytestListener())


class PytestListener:
    def __init__(self):
        self.log = Log("pytest")
        self.running = {}
        self.session = None

    def pytest_sessionstart(self, session):
        self.session = session
        self.root = str(getattr(session.config, "rootpath", None) or session.config.rootdir)

    def pytest_collectreport(self, report):
        if report.failed:
            self.log.write(broken=True)

    def pytest_runtest_logstart(self, nodeid):
        if nodeid in self.running:  # A plugin tries it again.
            return
        plain, bracket, parameters = nodeid.partition("::")[2].partition("[")
        titles = plain.split("::")
        name = titles[-1].partition("@")[0]
        titles[-1] += bracket + parameters
        key = self.log.start(os.path.join(self.root, nodeid.partition("::")[0]), titles, name)
        self.running[nodeid] = [key, None, ""]

    def pytest_runtest_logreport(self, report):
        self.pytest_runtest_logstart(report.nodeid)
        state = self.running[report.nodeid]
        if report.outcome == "rerun":
            state[1:] = None, ""
        elif state[1] == "failed":
            pass
        elif report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            state[1:] = "failed", crash.message if crash else str(report.longrepr)
        elif report.skipped or hasattr(report, "wasxfail"):
            state[1] = "skipped"
        elif report.when == "call":
            state[1] = "passed"
        if report.when == "teardown" or report.failed:
            self.log.finish(state[0], state[1] or "skipped", state[2])

    def pytest_unconfigure(self):
        no_tests = 5
        self.log.end(self.session is None or self.session.exitstatus not in (0, no_tests))
        offer_plugin()


def listen_to_unittest(runner):
    run = runner.run

    def listening_run(self, test):
        if "MILLRUN_INSIDE" in os.environ:
            return run(self, test)
        log = Log("unittest")
        make = self._makeResult
        self._makeResult = lambda: listen_to_result(make(), log)
        result = run(self, test)
        del self._makeResult
        log.end(False)
        return result

    runner.run = listening_run


def listen_to_result(result, log):
    keys, failed = {}, set()

    def start(test):
        kind = type(test)
        if kind.__module__ != "unittest.loader":  # Its tests stand for failed imports.
            name = getattr(test, "_testMethodName", "")
            file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
            titles = [kind.__qualname__, name] if test.id().endswith("." + name) else [test.id()]
            keys[id(test)] = log.start(file and os.path.abspath(file), titles, name)

    def finish(test, status, error=None):
        key = keys.get(id(test))
        if key is None:
            log.write(broken=status == "failed")
        elif key not in failed:
            import traceback

            log.finish(key, status, "".join(traceback.format_exception_only(*error[:2])) if error else "")
            if status == "failed":
                failed.add(key)

    def listen(method, listener):
        original = getattr(result, method)

        def listening(*args, **kwargs):
            listener(*args, **kwargs)
            return original(*args, **kwargs)

        setattr(result, method, listening)

    listen("startTest", start)
    listen("stopTest", lambda test: keys.pop(id(test), None))
    listen("addSuccess", lambda test: finish(test, "passed"))
    listen("addUnexpectedSuccess", lambda test: finish(test, "failed"))
    listen("addFailure", lambda test, err: finish(test, "failed", err))
    listen("addError", lambda test, err: finish(test, "failed", err))
    listen("addSubTest", lambda test, subtest, err: err and finish(test, "failed", err))
    listen("addExpectedFailure", lambda test, err: finish(test, "skipped"))
    listen("addSkip", lambda test, reason: finish(getattr(test, "test_case", test), "skipped"))
    return result

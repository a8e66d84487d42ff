// Loaded into every Node process of a check. Writes the results of node:test,
// Jest and Vitest for millrun, whichever reporters they use.
"use strict";
// Bound now, since tests mock them.
const { openSync, writeSync, existsSync } = require("fs");
const { stringify } = JSON;
const path = require("path");

// begin opens the log of one runner. Runners that its tests start keep silent.
function begin(runner) {
  process.env.MILLRUN_INSIDE = "1";
  const fd = openSync(path.join(__dirname, "out", `events.${process.pid}-${process.hrtime().join("-")}`), "a");
  let keys = 0;
  const log = {
    write(event) {
      try {
        writeSync(fd, stringify(event) + "\n");
      } catch (_) {
        // The log then has no end, which is noticed.
      }
    },
    start(file, titles, source) {
      log.write({ key: ++keys, file, titles, name: titles[titles.length - 1], source });
      return keys;
    },
    finish(key, status, message) {
      log.write({ key, status, message: String(message || "").slice(0, 2000) });
    },
  };
  log.write({ runner });
  return log;
}

// node:test has no way to add a reporter that leaves the user's flags valid,
// so its events are heard on the stream that feeds the reporters.
function listenToNodeTest() {
  const { Readable } = require("stream");
  const isChild = Boolean(process.env.NODE_TEST_CONTEXT);
  const suites = [], reported = [], running = new Map();
  let log, heard;
  const open = () => {
    log = begin("node");
    // A later listener may still report tests, or change the status.
    const { emit } = process;
    process.emit = function (type, code) {
      try {
        return emit.apply(this, arguments);
      } finally {
        if (type === "exit") log.write({ end: true, failed: Boolean(Number(process.exitCode || code)) });
      }
    };
  };
  if (isChild) open();

  const hear = (type, { name, nesting, file, line, column, skip, todo, details }) => {
    const place = stringify([file, line, column, nesting, name]);
    const entry = (isChild && process.argv[1]) || file || process.argv[1];
    const start = (parents) => log.start(entry, [...parents.slice(0, nesting), name], file);
    if (type === "test:dequeue") {
      if (!running.has(place)) running.set(place, []);
      running.get(place).push(start(suites));
      suites[nesting] = name;
    } else if (type === "test:start") {
      reported[nesting] = name;
    } else if (type === "test:pass" || type === "test:fail") {
      // Concurrent suites interleave their starts; only the report is in order.
      const early = (running.get(place) || []).shift();
      if (early) log.finish(early, "withdrawn");
      const error = details.error || {};
      const excused = (skip !== undefined && skip !== false) || (todo !== undefined && todo !== false) || details.expectFailure;
      if (details.type === "suite") {
        if (type === "test:fail" && !excused && error.failureType !== "subtestsFailed") log.write({ broken: true });
        return;
      }
      log.finish(start(reported), excused ? "skipped" : type === "test:pass" ? "passed" : "failed", (error.cause || error).message);
    }
  };

  const inherited = Object.getPrototypeOf(Readable.prototype);
  const parents = new WeakSet();
  function emit(type, data) {
    if (typeof type === "string" && type.startsWith("test:") && this.constructor.name === "TestsStream") {
      if (!heard && !parents.has(this) && type === "test:enqueue") {
        // A runner whose tests are files only repeats what its children say.
        const isFile = !data.file ? existsSync(data.name) : path.resolve(data.name) === data.file && data.line === 1 && data.column === 1;
        if (isFile && !isChild) parents.add(this);
        else if (log || !process.env.MILLRUN_INSIDE) heard = this;
        if (heard && !log) open();
      }
      if (this === heard && data) hear(type, data);
    }
    return inherited.emit.apply(this, arguments);
  }
  Object.defineProperty(Readable.prototype, "emit", { value: emit, writable: true, configurable: true });
}

// Jest's flags for reporters replace those of the project's configuration, so
// its results are heard where it adds them up.
function listenToJest() {
  const Module = require("module");
  const load = Module._load;
  let log, settled;
  const hooks = {
    "@jest/core": (core) => ({
      ...core,
      async runCLI(argv, ...rest) {
        if (!log && !argv.listTests && !argv.showConfig && !argv.clearCache) {
          log = begin("jest");
          process.on("exit", (code) => log.write({ end: true, failed: code !== 0 || !settled }));
        }
        const outcome = await core.runCLI(argv, ...rest);
        settled = true;
        return outcome;
      },
    }),
    "@jest/test-result": (helpers) => ({
      ...helpers,
      addResult(total, file) {
        if (log) {
          if (file.testExecError) log.write({ broken: true });
          for (const test of file.testResults) {
            const status = test.status === "failed" ? "failed" : test.status === "passed" && !test.failing ? "passed" : "skipped";
            log.finish(log.start(file.testFilePath, [...test.ancestorTitles, test.title]), status, test.failureMessages[0]);
          }
        }
        return helpers.addResult(total, file);
      },
    }),
  };
  Module._load = function (request) {
    const loaded = load.apply(this, arguments);
    return request === "@jest/core" || request === "@jest/test-result" ? hooks[request](loaded) : loaded;
  };
}

function listenToVitest() {
  const args = process.argv.slice(2);
  if (/^(list|bench|init|complete)$/.test(args[0]) || args.some((arg) => /^(-h|-v|--help|--version)$/.test(arg))) return;
  const log = begin("vitest");
  const chosen = args.some((arg) => /^--reporter(=|$)/.test(arg));
  const shared = (globalThis[Symbol.for("millrun")] = { chosen, program: process.argv[1] });
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...(chosen ? [] : ["--reporter=default"]), "--reporter=" + path.join(__dirname, "vitest.mjs"));

  const walk = (task, file, titles) => {
    const { state, errors = [] } = task.result || {};
    if (task.tasks) {
      if (errors.length > 0) log.write({ broken: true });
      for (const child of task.tasks) walk(child, file, [...titles, child.name]);
      return;
    }
    const key = log.start(file, titles);
    if (state !== "run") log.finish(key, state === "fail" ? "failed" : state === "pass" && !task.fails ? "passed" : "skipped", (errors[0] || {}).message);
  };
  process.on("exit", (code) => {
    if (!shared.vitest) return;
    const { state } = shared.vitest;
    for (const file of state.getFiles()) walk(file, file.filepath, file.projectName ? [file.projectName] : []);
    log.write({ end: true, failed: code !== 0, broken: state.getUnhandledErrors().length > 0 });
  });
}

if (!process.env.MILLRUN_INSIDE && require("worker_threads").isMainThread) {
  // The shim took itself off PATH, and npm's scripts still need it.
  const shims = path.join(__dirname, "bin", "node");
  if (process.env.PATH && !process.env.PATH.includes(shims) && existsSync(shims)) process.env.PATH = shims + path.delimiter + process.env.PATH;
  if (/node_modules[\\/](\.bin[\\/]vitest|(.*[\\/])?vitest[\\/]vitest\.mjs)$/.test(process.argv[1] || "")) {
    listenToVitest();
  } else {
    listenToJest();
    listenToNodeTest();
  }
}

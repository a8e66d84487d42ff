// A Vitest reporter that hands the run's state to node.cjs.
import { realpathSync } from "node:fs";
import { createRequire } from "node:module";

export default class {
  async onInit(vitest) {
    const shared = globalThis[Symbol.for("millrun")];
    shared.vitest = vitest;
    if (shared.chosen) return;
    // The flag that added this reporter displaced those of the configuration.
    // Put back the ones that write files, which a later command may read.
    const configured = [(vitest.vite ?? vitest.server).config.test?.reporters ?? []].flat();
    for (const entry of configured) {
      const [name, options] = [entry].flat();
      const exported = { junit: "JUnitReporter", json: "JsonReporter" }[name];
      if (!exported) continue;
      const { resolve } = createRequire(realpathSync(shared.program));
      const reporters = await import(resolve("vitest/reporters")).catch(() => import(resolve("vitest/node")));
      const reporter = new reporters[exported](options ?? {});
      await reporter.onInit(vitest);
      vitest.reporters.push(reporter);
    }
  }
}

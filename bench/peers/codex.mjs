// Usage: codex.mjs RUNS. Streams that many turns at once, and prints how many messages came.
import { Codex } from "@openai/codex-sdk";

const codex = new Codex({ codexPathOverride: process.env.CODEX_BIN });
let messages = 0;
async function turn() {
  const { events } = await codex.startThread({ skipGitRepoCheck: true }).runStreamed("Hello");
  for await (const event of events) {
    if (event.item?.type === "agent_message") messages++;
  }
}
await Promise.all(Array.from({ length: Number(process.argv[2]) }, turn));
console.log(messages);

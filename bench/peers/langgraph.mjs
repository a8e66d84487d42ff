// Usage: langgraph.mjs FILE STEPS. Goes round five steps that do nothing, with a
// checkpoint in SQLite before each next one, and prints how many were taken.
import { Annotation, END, START, StateGraph } from "@langchain/langgraph";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";

const steps = Number(process.argv[3]);
const names = ["architect", "developer", "verify", "reviewer", "archive"];
const graph = new StateGraph(Annotation.Root({ taken: Annotation() }));
for (const name of names) graph.addNode(name, ({ taken }) => ({ taken: taken + 1 }));
names.forEach((name, i) => graph.addEdge(names[i - 1] ?? START, name));
graph.addConditionalEdges("archive", ({ taken }) => (taken < steps ? "architect" : END));

const app = graph.compile({ checkpointer: SqliteSaver.fromConnString(process.argv[2]) });
const { taken } = await app.invoke({ taken: 0 }, { configurable: { thread_id: crypto.randomUUID() }, recursionLimit: steps + 10, durability: "sync" });
console.log(taken);

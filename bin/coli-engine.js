#!/usr/bin/env node
// `coli engine` as one executable, which is what Colibrì's COLI_ENGINE names.
import { runEntry } from "./run-entry.js";

process.argv.splice(2, 0, "engine");
await runEntry("workspace/coli.ts");

#!/usr/bin/env node
// Runs a TypeScript entry point of this package: node bin/run.js ENTRY [ARGUMENT]...
import { runEntry } from "./run-entry.js";

const [entry] = process.argv.splice(2, 1);
await runEntry(entry);

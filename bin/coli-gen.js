#!/usr/bin/env node
import { runEntry } from "./run-entry.js";

await runEntry("workspace/coli-gen.ts");

// The package's export "coli/engine". Like the commands, it runs the current TypeScript source.
import { loadEntry } from "./run-entry.js";

export const { ColiError, Engine, Session } = await loadEntry("workspace/api/index.ts");

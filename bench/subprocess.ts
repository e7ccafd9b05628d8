import { type SpawnSyncOptions, spawnSync } from "node:child_process";
import { z } from "zod";
import { messageOf, Refusal } from "../launcher/errors.ts";

/** Runs a program to its end and returns its stdout. Its stderr is ours, so its progress and errors show. */
export function run(what: string, program: string, args: string[], options: SpawnSyncOptions = {}): string {
  const result = spawnSync(program, args, { ...options, stdio: ["ignore", "pipe", "inherit"], encoding: "utf8" });
  if (result.error) throw new Refusal(`${what} could not run: ${result.error.message}.`);
  if (result.signal === "SIGKILL") throw new Refusal(`${what} was killed. If memory ran out, try fewer --layers.`);
  if (result.status !== 0) {
    throw new Refusal(`${what} ended with ${result.signal ?? `status ${result.status}`}; see its messages above.`);
  }
  return result.stdout;
}

/** Runs a Node script that prints one JSON value. */
export function runForJson<Result>(
  what: string,
  args: string[],
  schema: z.ZodType<Result>,
  options?: SpawnSyncOptions,
): Result {
  const output = run(what, process.execPath, args, options);
  try {
    return schema.parse(JSON.parse(output));
  } catch (error) {
    const cause = error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error);
    throw new Refusal(`${what} printed an unusable result:\n${cause}`);
  }
}

import { existsSync } from "node:fs";
import { Refusal } from "../errors.ts";
import type { Checkpoint } from "../model/checkpoint.ts";
import { log } from "../output.ts";
import type { Settings } from "../settings.ts";
import { historyPath } from "../streaming/history-path.ts";
import { savedUsage } from "../streaming/saved-usage.ts";
import type { Usage } from "../streaming/usage-file.ts";

/** The counts to rank by, if there are any. A history that the user names must be usable. */
export function usageOf(checkpoint: Checkpoint, settings: Settings): Usage | undefined {
  const problems: string[] = [];
  const history = savedUsage(checkpoint, settings, (problem) => problems.push(problem));
  if (settings.usage && !existsSync(historyPath(checkpoint.folder, settings)))
    throw new Refusal(`--usage (COLI_USAGE): there is no file ${settings.usage}. A run of the model records one.`);
  if (settings.usage && !history && problems.length > 0) throw new Refusal(problems.join("\n"));
  for (const problem of problems) log(problem);
  if (!history) log("With no usage history to rank by, all experts count the same.");
  return history?.usage;
}

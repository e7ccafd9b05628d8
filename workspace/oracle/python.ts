// Runs tools/record_oracle.py, once for all jobs: importing torch takes longer than recording a case.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { messageOf, Refusal } from "../../launcher/errors.ts";
import type { Modality } from "../../launcher/media/media.ts";
import { PACKAGE_ROOT } from "../package-root.ts";

/** As `Job` in tools/oracle/jobs.py. */
export interface Job {
  readonly source: string;
  readonly out: string;
  readonly weights?: string;
  readonly weights_with_head?: string;
  readonly synth_seed?: number;
  readonly overrides?: readonly string[];
  readonly keep_weights?: boolean | undefined;
  readonly trust_remote_code?: boolean | undefined;
  readonly prompt_tokens?: number | undefined;
  /** In the prompt's order. */
  readonly media?: readonly { readonly modality: Modality; readonly file: string }[];
}

const NO_PACKAGES = 3;

/** Answers each job's problem, or null. */
export async function runJobs(jobs: readonly Job[]): Promise<(string | null)[]> {
  const python = process.env.PYTHON || "python3";
  const tools = join(PACKAGE_ROOT, "tools");
  // -B: no bytecode is written into the package.
  const child = spawn(python, ["-B", join(tools, "record_oracle.py")], { stdio: ["pipe", "pipe", "inherit"] });
  const stop = (): boolean => child.kill();
  process.prependOnceListener("SIGTERM", stop);
  // Its exit status tells why it stopped reading.
  child.stdin.on("error", () => {}).end(JSON.stringify(jobs));
  const [[status, signal], output] = await Promise.all([once(child, "close"), text(child.stdout)])
    .catch((error) => {
      throw new Refusal(
        `Cannot run ${python} (${messageOf(error)}). Install Python 3.10 or later, or set PYTHON to its path.`,
      );
    })
    .finally(() => process.off("SIGTERM", stop));
  if (status === NO_PACKAGES) {
    throw new Refusal(
      `${python} lacks torch or transformers 5. Install them, in a virtual environment if you like, with \`${python} -m pip install -r "${join(tools, "requirements.txt")}"\`, or set PYTHON to a Python that has them.`,
    );
  }
  const answer = output.trimEnd().split("\n").at(-1);
  if (status === 0 && answer?.startsWith("[")) return JSON.parse(answer);
  throw new Refusal(
    `${python} ended with ${signal ?? `status ${status}`} and recorded nothing. Check PYTHON, and the free memory.`,
  );
}

// How Colibrì's launcher starts an engine: by variables, some of which every other command refuses.
import { Refusal } from "../../errors.ts";
import { LIMITS } from "../../limits.ts";
import { log } from "../../output.ts";
import { whole } from "../../setting-types.ts";

/** What that launcher reads itself, or sets unasked for its own engines, and the families' context variables. */
const PASSED_ALONG =
  /^(COLI_(ENGINE|PIN_SLOTS|OMP_TEAM_AUTO|NO_OMP_TUNE|(PLAN|PROFILE)_CAP|MAX_BODY|ALLOW_INSECURE_BIND|COLOR|RAW|COMPACT)|V4_MTP_(DRAFT|GB|MISS|MIN|CONF)|CTX_MAX|\w+_MAXT)$/;

const DEFAULT_PINS = 4;
const PARENT_LOOK_MS = 200;

export class Launch {
  private readonly variables: NodeJS.ProcessEnv;

  /** Takes those variables out of the environment. */
  constructor(environment: NodeJS.ProcessEnv) {
    this.variables = { ...environment };
    for (const name of Object.keys(environment)) if (PASSED_ALONG.test(name)) delete environment[name];
  }

  get model(): string | undefined {
    return this.variables.SNAP || undefined;
  }

  get slots(): number | undefined {
    return this.count("KV_SLOTS", LIMITS.slots);
  }

  get pins(): number {
    return this.count("COLI_PIN_SLOTS", 1024) ?? DEFAULT_PINS;
  }

  count(name: string | undefined, most: number): number | undefined {
    const text = name && this.variables[name];
    if (!text) return undefined;
    const { schema, expects } = whole(1, most);
    const { data } = schema.safeParse(text);
    if (data === undefined) throw new Refusal(`${name} is ${JSON.stringify(text)}, but must be ${expects}.`);
    return data;
  }

  private isOn(name: string): boolean {
    return !["", "0"].includes(this.variables[name]?.trim() ?? "");
  }

  /** Its engines have other modes, which would wait here for frames that never come. */
  checkMode(): void {
    if (this.isOn("SERVE") && !this.isOn("SERVE_BATCH"))
      throw new Refusal(
        "SERVE=1 without SERVE_BATCH=1 asks for Colibrì's line protocol, which is not implemented. Set SERVE_BATCH=1, or start Colibrì's `coli serve` and chat through that.",
      );
    // Windows has a PROMPT of its own.
    const single =
      this.model && !this.isOn("SERVE") && (this.isOn("CHAT") || (this.isOn("PROMPT") && process.platform !== "win32"));
    if (single)
      throw new Refusal(
        "PROMPT or CHAT without SERVE=1 asks for an engine's own prompt, which is not implemented. Use our `coli run`, or Colibrì's `coli serve`.",
      );
    if (this.isOn("KVSAVE")) log("KVSAVE has no effect on `coli engine`, which keeps no conversation on disk.");
  }
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== "ESRCH";
  }
}

/** The end of the input would let a long turn finish first. The engine in turn exits with us, and saves its history. */
export function exitWithParent(): void {
  const parent = process.ppid;
  const look = (): void => {
    if (process.platform === "win32" ? !isRunning(parent) : process.ppid !== parent) process.exit(1);
  };
  setInterval(look, PARENT_LOOK_MS).unref();
}

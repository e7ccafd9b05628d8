import { messageOf } from "../errors.ts";

export type Check =
  "settings" | "model" | "tokenizer" | "template" | "engine" | "backend" | "memory" | "disk" | "generation";

export interface Finding {
  readonly check: Check;
  /** A check is skipped when one that it builds on has failed. */
  readonly status: "ok" | "warn" | "fail" | "skip";
  readonly message: string;
  /** Of every warning and failure. */
  readonly remedy?: string;
}

/** Our messages end with the way out, which starts with a verb or a command. */
const WAY_OUT =
  /(?<=[.)]) ((?:`coli|(?:Did|Check|Choose|Copy|Correct|Download|Drop|Give|Install|Leave|Lower|Mount|Name|Pass|Raise|Repair|Set|Unpack|Unset|Use) ).*)$/s;

export class Findings {
  readonly all: Finding[] = [];

  ok(check: Check, message: string): void {
    this.all.push({ check, status: "ok", message });
  }

  skip(checks: readonly Check[], message: string): void {
    for (const check of checks) this.all.push({ check, status: "skip", message });
  }

  /** `remedy` is for a text that has none of its own. */
  problem(check: Check, status: "warn" | "fail", text: string, remedy: string): void {
    const own = WAY_OUT.exec(text);
    this.all.push({ check, status, message: text.slice(0, own?.index), remedy: own?.[1] ?? remedy });
  }

  /** What `work` throws becomes a failure. */
  async attempt<Value>(check: Check, remedy: string, work: () => Value | Promise<Value>): Promise<Value | undefined> {
    try {
      return await work();
    } catch (error) {
      this.problem(check, "fail", messageOf(error), remedy);
      return undefined;
    }
  }
}

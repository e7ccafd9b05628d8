// Engines driven frame by frame, on checkpoints made from the oracle cases' configs.
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { expect, vi } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import { engineFlags } from "../../launcher/engine/client.ts";
import { type Frame, keyedFields } from "../../launcher/engine/frames.ts";
import { EngineProcess } from "../../launcher/engine/process.ts";
import type { FamilyEntry } from "../../launcher/family-table.ts";
import { type Checkpoint, openCheckpoint } from "../../launcher/model/checkpoint.ts";
import { RandomBytes } from "../../launcher/synth/random.ts";
import { type SynthOptions, synthesise } from "../../launcher/synth/synth.ts";
import { workspaceHost } from "../../workspace/host.ts";
import { ROOT } from "./commands.ts";

export const host = workspaceHost(ROOT);

export type Flags = Parameters<typeof engineFlags>[0] & { readonly isa?: string };

// The host digests every source to tell whether an engine is current, which takes longer than a tiny model's run.
const executables = new Map<string, Promise<string>>();

async function start(family: FamilyEntry, command: string, { isa, ...flags }: Flags): Promise<EngineProcess> {
  const executable = executables.get(family.id) ?? host.engine(family);
  executables.set(family.id, executable);
  const path = await executable;
  vi.stubEnv("COLI_ISA", isa);
  const engine = new EngineProcess(path, [command, ...engineFlags(flags)]);
  vi.unstubAllEnvs();
  return engine;
}

export async function isasOf(family: FamilyEntry): Promise<string[]> {
  const engine = await start(family, "info", {});
  const isas = String(keyedFields(await engine.expect()).isas).split(",");
  await engine.close();
  expect(isas).toContain("portable");
  return isas;
}

/** Writes only the tensors, into a folder that exists. */
export async function convert(model: Checkpoint, out: string, flags: Flags, position = 0): Promise<void> {
  const engine = await start(model.family, "convert", { model: model.folder, out, ...flags });
  engine.send(`START ${position}`);
  await engine.close();
}

export async function makeModel(parent: string, oracleCase: string, options: Partial<SynthOptions> = {}) {
  const out = mkdtempSync(join(parent, "model-"));
  await synthesise(families, { config: join(oracleCase, "config.json"), out, ...options });
  return openCheckpoint(families, out);
}

export function randomIds({ sizes }: Checkpoint, count: number, seed = 0): number[] {
  return [...new RandomBytes(seed, "ids").words(count)].map((word) => word % sizes.vocabulary);
}

export interface Submission {
  readonly id?: string;
  readonly slot?: number;
  readonly maxTokens?: number;
  readonly temperature?: number;
  readonly topP?: number;
  readonly keys?: readonly string[];
}

/** Two answers are equal only if their logits have the same bits. */
export interface Answer {
  readonly ids: number[];
  readonly logits: string;
}

export function logitsOf({ logits }: Answer): number[] {
  return [...new Float32Array(new Uint8Array(Buffer.from(logits, "base64")).buffer)];
}

export function answerIn(frames: readonly Frame[], id = "t"): Answer {
  const payloads = (verb: string) =>
    frames.filter(({ fields }) => fields[0] === verb && fields[1] === id).map(({ payload }) => payload);
  return { ids: payloads("DATA").map(Number), logits: Buffer.concat(payloads("LOGITS")).toString("base64") };
}

export function submitFrame(prompt: readonly number[], submission: Submission = {}): string {
  const { id = "t", slot = 0, maxTokens = 6, temperature = 0, topP = 1, keys = [] } = submission;
  const payload = prompt.join(" ");
  return `${["SUBMIT", id, slot, payload.length, maxTokens, temperature, topP, "logits=1", ...keys].join(" ")}\n${payload}`;
}

export class Served {
  caps: Readonly<Record<string, string>> = {};
  /** The telemetry after the handshake. */
  greeting: Frame[] = [];
  /** The last frame that was waited for. */
  last: Frame = { fields: [], payload: Buffer.alloc(0) };

  constructor(readonly engine: EngineProcess) {}

  /** The frames up to the first whose header matches. */
  async until(header: RegExp): Promise<Frame[]> {
    const frames: Frame[] = [];
    do {
      this.last = await this.engine.expect();
      frames.push(this.last);
    } while (!header.test(this.last.fields.join(" ")));
    return frames;
  }

  /** Sends a frame, and gives the header that ends or pauses the exchange. */
  async ask(header: string, payload?: string | Uint8Array): Promise<string> {
    this.engine.send(header, payload);
    await this.until(/^(DONE|ERROR|WAIT|STATE|RESTORED) /);
    return this.last.fields.join(" ");
  }

  async answer(prompt: readonly number[], submission: Submission = {}): Promise<Answer> {
    this.engine.send(submitFrame(prompt, submission));
    const frames = await this.until(/^(DONE|ERROR) /);
    expect(this.last.fields.join(" ")).toMatch(/^DONE /);
    return answerIn(frames, submission.id);
  }

  async save(): Promise<Buffer> {
    expect(await this.ask("SAVE s 0")).toMatch(/^STATE s /);
    return Buffer.from(this.last.payload);
  }

  restore(snapshot: Uint8Array): Promise<string> {
    return this.ask(`RESTORE r 0 ${snapshot.length}`, snapshot);
  }

  get reused(): number {
    return Number(keyedFields(this.last).reused);
  }
}

/** Requires a clean exit, which is where the sanitizers report leaks. */
export async function serve<Result>(model: Checkpoint, flags: Flags, use: (served: Served) => Promise<Result>) {
  const engine = await start(model.family, "serve", { model: model.folder, ctx: 192, threads: 1, ...flags });
  try {
    const served = new Served(engine);
    served.caps = Object.assign({}, ...(await served.until(/^STAT /)).map(keyedFields));
    served.greeting = await served.until(served.caps.expert_layers === "0" ? /^TIERS / : /^EMAP /);
    if (flags.isa) expect(served.caps.isa).toBe(flags.isa);
    const result = await use(served);
    await engine.close();
    return result;
  } finally {
    await engine.kill();
  }
}

export function answer(model: Checkpoint, flags: Flags, prompt: readonly number[]): Promise<Answer> {
  return serve(model, flags, (served) => served.answer(prompt));
}

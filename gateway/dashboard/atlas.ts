// A model's atlas of topics: the one that was saved, and the measuring of a new one.
import { statSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { messageOf } from "../../launcher/errors.ts";
import { readText } from "../../launcher/files.ts";
import { log } from "../../launcher/output.ts";
import type { Settings } from "../../launcher/settings.ts";
import { sha256 } from "../../launcher/sha256.ts";
import { Saved } from "../../launcher/streaming/saved.ts";
import { atlasOf } from "./lift.ts";
import { countRoutes, type Survey } from "./survey.ts";
import type { AtlasStatus, AtlasView } from "./views.ts";

/** The settings that change where tokens are routed. */
export type Routing = Pick<Settings, "quant" | "topp" | "topk">;

interface Measurement {
  readonly measuredAt: string;
  /** `routed` is a count for each expert, with spaces between. */
  readonly topics: readonly { readonly name: string; readonly tokens: number; readonly routed: string }[];
}

function fileOf({ service, topics }: Survey, { quant, topp, topk }: Routing): Saved<Measurement> {
  const { checkpoint } = service;
  const { rows = 0, cols = 0 } = service.status().telemetry.experts ?? {};
  // A fine-tune has its base's config and sizes, so the shards' times count too.
  const shards = checkpoint.shards().map(({ path }) => statSync(path));
  const stamps = shards.map(({ size, mtimeMs }) => `${size}@${mtimeMs}`).sort();
  const model = sha256(readText(join(checkpoint.folder, "config.json")) + stamps.join());
  const topic = z
    .object({ name: z.string(), tokens: z.int().positive(), routed: z.string() })
    .refine(({ tokens, routed }) => {
      const counts = routed.split(" ");
      return counts.length === rows * cols && counts.every((count) => /^\d+$/.test(count) && Number(count) <= tokens);
    });
  return new Saved(
    { kind: "atlas", family: checkpoint.family.id, model, prompts: sha256(JSON.stringify(topics)), quant, topp, topk },
    z.object({ measuredAt: z.iso.datetime(), topics: z.array(topic).length(Object.keys(topics).length) }),
  );
}

export class Atlas {
  readonly file: Saved<Measurement>;
  view: AtlasView | null = null;
  status: AtlasStatus;
  private running: { readonly abort: AbortController; readonly ended: Promise<void> } | undefined;

  constructor(
    private readonly survey: Survey,
    routing: Routing,
  ) {
    const total = Object.values(survey.topics).flat().length;
    this.status = { state: "idle", done: 0, total, measuredAt: null, problem: null };
    this.file = fileOf(survey, routing);
    const saved = this.file.read();
    if (saved) this.show(saved);
  }

  /** Joins a measurement that is under way. Never rejects: a failure is in `status`, and the old atlas stays. */
  measure(): Promise<void> {
    if (!this.running) {
      const abort = new AbortController();
      this.update({ state: "measuring", done: 0, problem: null });
      const ended = this.run(abort.signal).finally(() => {
        this.running = undefined;
        this.update({ state: "idle" });
      });
      this.running = { abort, ended };
    }
    return this.running.ended;
  }

  async cancel(): Promise<void> {
    this.running?.abort.abort();
    await this.running?.ended;
  }

  private async run(signal: AbortSignal): Promise<void> {
    try {
      const counts = await countRoutes(this.survey, {
        signal,
        waiting: (isWaiting) => this.update({ state: isWaiting ? "waiting" : "measuring" }),
        promptDone: () => this.update({ done: this.status.done + 1 }),
      });
      const topics = counts.map((topic) => ({ ...topic, routed: topic.routed.join(" ") }));
      const measurement = { measuredAt: new Date().toISOString(), topics };
      this.show(measurement);
      if (!this.file.write(measurement))
        this.update({ problem: "The atlas was not saved. The server's log says why." });
    } catch (error) {
      if (signal.aborted || this.survey.service.status().state === "closed") return;
      const problem = `The atlas was not measured: ${messageOf(error)}`;
      this.update({ problem });
      log(problem);
    }
  }

  private show({ measuredAt, topics }: Measurement): void {
    this.view = atlasOf(
      topics.map((topic) => ({ ...topic, routed: Uint32Array.from(topic.routed.split(" "), Number) })),
    );
    this.update({ measuredAt });
  }

  private update(changes: Partial<AtlasStatus>): void {
    this.status = { ...this.status, ...changes };
  }
}

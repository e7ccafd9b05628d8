import { withDerived } from "../derived/shard.ts";
import { Refusal } from "../errors.ts";
import type { Host } from "../host.ts";
import type { Checkpoint } from "../model/checkpoint.ts";
import { type Plan, shortfall } from "../model/plan.ts";
import { log } from "../output.ts";
import type { Settings } from "../settings.ts";
import { type DriveStats, driveFlags, driveStats } from "../streaming/drives.ts";
import { historyFlags } from "../streaming/history-flags.ts";
import { pipelineFlags } from "../streaming/pipeline-settings.ts";
import { type Frame, keyedFields } from "./frames.ts";
import { EngineProcess } from "./process.ts";
import { type Routed, Telemetry, type TelemetryStats } from "./telemetry.ts";

export interface Request {
  readonly prompt: readonly number[];
  readonly maxTokens: number;
  readonly temperature?: number | undefined;
  readonly topK?: number | undefined;
  readonly topP?: number | undefined;
  readonly seed?: number | undefined;
  readonly stops?: readonly number[];
  readonly logits?: boolean | undefined;
  /** Asks for the logits after each of the prompt's tokens, in order. */
  readonly onLogits?: (logits: Float32Array) => void;
  /** Asks for the prompt's activations. */
  readonly onTrace?: (trace: Trace) => void;
  /** Asks for the experts of each decode step. */
  readonly onRouted?: (step: Routed) => void;
}

/** The rows of consecutive positions at one point of the forward pass. */
export interface Trace {
  readonly layer: number;
  readonly point: "embedding" | "beforeMixer" | "mixer" | "feedForward" | "final";
  readonly side: "input" | "output";
  readonly block: string;
  readonly position: number;
  readonly width: number;
  readonly values: Float32Array;
}

function floatsOf({ payload }: Frame): Float32Array {
  return new Float32Array(new Uint8Array(payload).buffer);
}

function traceOf(frame: Frame): Trace {
  const [layer, point, side, block, position, width] = frame.fields.slice(3);
  const place = { layer: Number(layer), point, side, block, position: Number(position), width: Number(width) };
  return { ...place, values: floatsOf(frame) } as Trace;
}

/** As `coli run --json` prints it. Memory is launcher and engine together; the counters run from the engine's start. */
export interface Stats extends TelemetryStats {
  readonly isa: string;
  readonly threads: number;
  readonly load_s: number;
  readonly prefill_tps: number;
  readonly decode_tps: number;
  readonly peak_rss_bytes: number;
  readonly state_bytes: number;
  readonly expert_hits: number;
  readonly expert_misses: number;
  readonly bytes_read: number;
  /** Those of `bytes_read` that passed the file cache by. */
  readonly bytes_read_direct: number;
  /** Of a model that is read from several. */
  readonly drives?: readonly DriveStats[];
}

export interface Reply {
  readonly ids: number[];
  /** After the prompt. */
  readonly logits: number[] | undefined;
  /** It ended at a limit rather than at a stop token. */
  readonly limited: boolean;
  readonly stats: Stats;
}

export class EngineClient {
  private requests = 0;
  /** As of the last reply. */
  latest: Stats | undefined;

  constructor(
    private readonly engine: EngineProcess,
    private readonly capabilities: Readonly<Record<string, string>>,
    private readonly checkpoint?: Checkpoint,
    readonly telemetry = new Telemetry(),
  ) {}

  /** Reads the handshake, which ends with the map of experts, or ahead of it if there are none. */
  static async connect(engine: EngineProcess, checkpoint: Checkpoint): Promise<EngineClient> {
    const telemetry = new Telemetry();
    let capabilities: Readonly<Record<string, string>> = {};
    for (;;) {
      const frame = await engine.expect();
      if (frame.fields[0] === "CAPS") capabilities = keyedFields(frame);
      telemetry.take(frame);
      if (frame.fields[0] === (capabilities.expert_layers === "0" ? "TIERS" : "EMAP"))
        return new EngineClient(engine, capabilities, checkpoint, telemetry);
    }
  }

  async generate(request: Request, onToken: (id: number) => void = () => {}): Promise<Reply> {
    const payload = request.prompt.join(" ");
    const keys = {
      top_k: request.topK,
      seed: request.seed,
      stop: request.stops?.join(",") || undefined,
      logits: request.onLogits ? "all" : request.logits ? 1 : undefined,
      trace: request.onTrace ? 1 : undefined,
      routes: request.onRouted ? 1 : undefined,
    };
    const options = Object.entries(keys).flatMap(([key, value]) => (value === undefined ? [] : [`${key}=${value}`]));
    const header = [
      "SUBMIT",
      ++this.requests,
      0,
      payload.length,
      request.maxTokens,
      request.temperature ?? 0,
      request.topP ?? 1,
      ...options,
    ];
    this.engine.send(header.join(" "), payload);

    const ids: number[] = [];
    let logits: number[] | undefined;
    for (;;) {
      const frame = await this.engine.expect();
      this.telemetry.take(frame);
      switch (frame.fields[0]) {
        case "DATA":
          ids.push(Number(frame.payload.toString()));
          onToken(ids.at(-1) as number);
          break;
        case "LOGITS":
          request.onLogits?.(floatsOf(frame));
          if (request.logits) logits = [...floatsOf(frame)];
          break;
        case "TRACE":
          request.onTrace?.(traceOf(frame));
          break;
        case "HITL":
          request.onRouted?.(this.telemetry.step(frame));
          break;
        case "ERROR":
          throw new Refusal(frame.fields.slice(2).join(" "));
        case "DONE":
          this.latest = this.stats(frame);
          return { ids, logits, limited: frame.fields[8] === "1", stats: this.latest };
      }
    }
  }

  private stats(done: Frame): Stats {
    const fields = { ...this.capabilities, ...keyedFields(done) };
    return {
      isa: String(fields.isa),
      threads: Number(fields.threads),
      load_s: Number(fields.load_s),
      prefill_tps: Number(fields.prefill_tps),
      decode_tps: Number(done.fields[4]),
      peak_rss_bytes: Number(fields.peak_rss_bytes) + process.resourceUsage().maxRSS * 1024,
      state_bytes: Number(fields.state_bytes),
      expert_hits: Number(fields.expert_hits),
      expert_misses: Number(fields.expert_misses),
      bytes_read: Number(fields.bytes_read),
      bytes_read_direct: Number(fields.bytes_read_direct),
      ...(this.checkpoint && driveStats(this.checkpoint, fields)),
      ...this.telemetry.stats(fields),
    };
  }
}

/** The engine's flags for the values that are set. */
export function engineFlags(values: Readonly<Record<string, string | number | boolean | undefined>>): string[] {
  return Object.entries(values).flatMap(([name, value]) =>
    value === true ? [`--${name}`] : value ? [`--${name}`, String(value)] : [],
  );
}

/** Loads the model as planned, for the time of `use`. */
export async function withEngine<Result>(
  host: Host,
  checkpoint: Checkpoint,
  plan: Plan,
  settings: Settings,
  use: (engine: EngineClient) => Promise<Result>,
): Promise<Result> {
  if (!plan.fits) throw new Refusal(shortfall(plan));
  const { threads, quant, exact, direct, numa } = settings;
  const flags = engineFlags({
    model: checkpoint.folder,
    ctx: plan.context,
    chunk: plan.chunk,
    cap: plan.cap,
    threads,
    quant,
    exact,
    numa,
    ...pipelineFlags(settings),
    ...historyFlags(checkpoint.folder, plan, settings),
  });
  const executable = await host.engine(checkpoint.family);
  return withDerived(checkpoint, (derived) =>
    serve(
      new EngineProcess(executable, ["serve", ...flags, ...driveFlags(checkpoint.drives), ...derived]),
      checkpoint,
      async (engine) => {
        const result = await use(engine);
        if (direct && engine.latest?.bytes_read_direct === 0) {
          const cause = plan.expert_bytes > 0 ? "its file system refuses direct reads" : "the model has no experts";
          log(`--direct (DIRECT) had no effect on ${checkpoint.folder}: ${cause}.`);
        }
        return result;
      },
    ),
  );
}

async function serve<Result>(
  engine: EngineProcess,
  checkpoint: Checkpoint,
  use: (engine: EngineClient) => Promise<Result>,
): Promise<Result> {
  try {
    const result = await use(await EngineClient.connect(engine, checkpoint));
    await engine.close();
    return result;
  } finally {
    await engine.kill();
  }
}

import { gpuFlags } from "../backends/gpu-plan.ts";
import { rankFlags } from "../cluster/launch.ts";
import { underMpirun } from "../cluster/mpirun.ts";
import { clusterStats } from "../cluster/stats.ts";
import { withDerived } from "../derived/shard.ts";
import { draftFlags, idleHead } from "../drafts.ts";
import { messageOf, Refusal } from "../errors.ts";
import type { Host } from "../host.ts";
import type { Placed } from "../media/media.ts";
import { peakMemory } from "../memory.ts";
import type { Checkpoint } from "../model/checkpoint.ts";
import { type Plan, shortfall } from "../model/plan.ts";
import { log } from "../output.ts";
import { registerProcess } from "../processes.ts";
import { sayIdleSettings, sayNoEffect } from "../settings/status.ts";
import type { Settings } from "../settings.ts";
import { driveFlags, driveStats } from "../streaming/drives.ts";
import { historyFlags } from "../streaming/history-flags.ts";
import { pipelineFlags } from "../streaming/pipeline-settings.ts";
import { type Frame, keyedFields } from "./frames.ts";
import { mediaHeader } from "./media-frame.ts";
import { EngineProcess, LoadFailure } from "./process.ts";
import { EngineError, errorOf, type Reply, type Request, requestFields, type Stats, type Turn } from "./replies.ts";
import { RunningTurn } from "./running-turn.ts";
import { Telemetry } from "./telemetry.ts";

export { EngineError, type Reply, type Request, type Stats, type Trace, type Turn } from "./replies.ts";

/** A request that the engine has yet to answer. */
interface Pending {
  readonly turn: RunningTurn | undefined;
  resolve(last: Frame): void;
  reject(error: EngineError): void;
}

const LAST_VERBS = new Set(["DONE", "STATE", "RESTORED", "REACHABLE"]);

/** An engine that is serving. Its slots run turns at once, and each takes one request at a time. */
export class EngineClient {
  private requests = 0;
  private readonly pending = new Map<string, Pending>();
  /** Why no more can be asked. */
  private refusal: EngineError | undefined;
  /** As of the last reply. */
  latest: Stats | undefined;
  /** When the process has gone: a sentence on why it failed, or undefined after a clean exit. */
  readonly ended: Promise<string | undefined>;

  constructor(
    private readonly engine: EngineProcess,
    private readonly capabilities: Readonly<Record<string, string>>,
    private readonly checkpoint?: Checkpoint,
    readonly telemetry = new Telemetry(),
  ) {
    this.ended = this.listen();
  }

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

  /** Of the config, the weights and the precision. A snapshot fits only an engine with the same one. */
  get fingerprint(): string {
    return String(this.capabilities.fingerprint);
  }

  get pid(): number | undefined {
    return this.engine.pid;
  }

  get executable(): string {
    return this.engine.executable;
  }

  start(slot: number, request: Request): Turn {
    const id = String(++this.requests);
    const payload = request.prompt.join(" ");
    const turn = new RunningTurn(this.engine, id, request, Number(this.capabilities.draft));
    const done = new Promise<Reply>((resolve, reject) => {
      // The reply is made at once, while the telemetry is still this turn's.
      const settle = (outcome: Frame | EngineError): void => {
        try {
          const gathered = turn.gathered();
          if (outcome instanceof EngineError) throw outcome;
          this.latest = this.stats(outcome);
          const reused = Number(keyedFields(outcome).reused);
          resolve({ ...gathered, limited: outcome.fields[8] === "1", reused, stats: this.latest });
        } catch (error) {
          reject(error);
        }
      };
      for (const item of request.media ?? []) if (item.position < request.prompt.length) this.attach(id, item);
      const header = `SUBMIT ${id} ${slot} ${payload.length} ${requestFields(request)}`;
      this.send(id, header, payload, { turn, resolve: settle, reject: settle });
    });
    done.catch(() => {}); // whoever cancels need not wait
    return { stop: () => turn.end("STOP"), cancel: () => turn.end("CANCEL"), done };
  }

  /** A turn in the first slot. */
  generate(request: Request, onToken = request.onToken): Promise<Reply> {
    return this.start(0, { ...request, onToken }).done;
  }

  /** A snapshot of an idle slot. */
  async save(slot: number): Promise<Uint8Array> {
    return (await this.ask("SAVE", `${slot}`)).payload;
  }

  /** Answers how many tokens the slot now holds. A refused snapshot changes nothing. */
  async restore(slot: number, bytes: Uint8Array): Promise<number> {
    return Number((await this.ask("RESTORE", `${slot} ${bytes.length}`, bytes)).fields[2]);
  }

  /** The most tokens, up to `length`, that an idle slot can go back to. For Infinity, all that it holds. */
  async reachable(slot: number, length: number): Promise<number> {
    return Number((await this.ask("REACH", `${slot} ${Math.min(length, Number.MAX_SAFE_INTEGER)}`)).fields[2]);
  }

  /** Lets it finish its turns, but for constrained ones, save its history and exit. Throws if that fails. */
  async close(): Promise<void> {
    const wasRunning = !this.refusal;
    this.refusal ??= new EngineError("ENGINE_ENDED", `The engine ${this.executable} has been closed.`);
    this.engine.endInput();
    const failure = await this.ended;
    if (failure && wasRunning) throw new Refusal(failure);
  }

  async kill(): Promise<void> {
    await this.engine.kill();
    await this.ended;
  }

  private attach(id: string, item: Placed): void {
    const { buffer, byteOffset, byteLength } = item.values;
    if (!this.refusal) this.engine.send(mediaHeader(id, item), new Uint8Array(buffer, byteOffset, byteLength));
  }

  private ask(verb: string, fields: string, payload?: Uint8Array): Promise<Frame> {
    const id = String(++this.requests);
    return new Promise((resolve, reject) =>
      this.send(id, `${verb} ${id} ${fields}`, payload, { turn: undefined, resolve, reject }),
    );
  }

  private send(id: string, header: string, payload: string | Uint8Array | undefined, pending: Pending): void {
    if (this.refusal) {
      pending.reject(this.refusal);
      return;
    }
    this.pending.set(id, pending);
    this.engine.send(header, payload);
  }

  private async listen(): Promise<string | undefined> {
    let failure: string | undefined;
    try {
      for (let frame = await this.engine.next(); frame; frame = await this.engine.next()) this.dispatch(frame);
    } catch (error) {
      failure = messageOf(error);
      // Its own last words are followed by its exit.
      await (error instanceof LoadFailure ? this.engine.close().catch(() => {}) : this.engine.kill());
    }
    const cause = failure ?? `The engine ${this.executable} stopped before it had answered.`;
    this.refusal = new EngineError("ENGINE_ENDED", cause);
    for (const { reject } of this.pending.values()) reject(this.refusal);
    this.pending.clear();
    return failure;
  }

  private dispatch(frame: Frame): void {
    const [verb = "", id = ""] = frame.fields;
    if (verb === "HITL") {
      const step = this.telemetry.step(frame);
      for (const { turn } of this.pending.values()) if (turn?.wantsRoutes) turn.routed(step);
      return;
    }
    if (this.telemetry.take(frame)) return;
    // There is none for the NOT_FOUND that answers a late STOP.
    const pending = this.pending.get(id);
    if (verb === "ERROR" || LAST_VERBS.has(verb)) this.pending.delete(id);
    if (verb === "ERROR") pending?.reject(errorOf(frame));
    else if (LAST_VERBS.has(verb)) pending?.resolve(frame);
    else pending?.turn?.take(frame);
  }

  private stats(done: Frame): Stats {
    const fields = { ...this.capabilities, ...keyedFields(done) };
    return {
      backend: fields.backend ?? "cpu",
      isa: String(fields.isa),
      threads: Number(fields.threads),
      load_s: Number(fields.load_s),
      prefill_tps: Number(fields.prefill_tps),
      decode_tps: Number(done.fields[4]),
      peak_rss_bytes: Number(fields.peak_rss_bytes) + peakMemory(),
      state_bytes: Number(fields.state_bytes),
      draft_proposed: Number(fields.draft_proposed),
      draft_accepted: Number(fields.draft_accepted),
      expert_hits: Number(fields.expert_hits),
      expert_misses: Number(fields.expert_misses),
      gpu_expert_hits: Number(fields.gpu_expert_hits ?? 0),
      gpu_whole_token: fields.gpu_whole_token === "1",
      bytes_read: Number(fields.bytes_read),
      bytes_read_direct: Number(fields.bytes_read_direct),
      ...(this.checkpoint && driveStats(this.checkpoint, fields)),
      ...clusterStats(fields),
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

/** The flags of `ENGINE serve`, but for the derived shard. A plan that doesn't fit is refused. */
export function serveFlags(checkpoint: Checkpoint, plan: Plan, settings: Settings): string[] {
  if (!plan.fits) throw new Refusal(shortfall(plan));
  sayIdleSettings(plan, settings);
  const obstacle = idleHead(checkpoint, settings);
  if (obstacle) sayNoEffect(settings, ["mtp"], obstacle);
  const { threads, quant, exact, numa } = settings;
  const flags = engineFlags({
    model: checkpoint.folder,
    ctx: plan.context,
    chunk: plan.chunk,
    cap: plan.cap,
    slots: plan.slots,
    threads,
    quant,
    exact,
    numa,
    ...gpuFlags(plan, settings),
    ...draftFlags(checkpoint, settings),
    ...pipelineFlags(settings),
    ...historyFlags(checkpoint.folder, plan, settings),
  });
  return [...flags, ...driveFlags(checkpoint.drives), ...rankFlags(checkpoint, plan, settings)];
}

/** Loads the model as planned, with a session for each of the plan's slots. */
export async function startEngine(
  host: Host,
  checkpoint: Checkpoint,
  plan: Plan,
  settings: Settings,
): Promise<EngineClient> {
  const flags = serveFlags(checkpoint, plan, settings);
  const { cluster } = settings;
  const executable = cluster?.executable ?? (await host.engine(checkpoint.family));
  // The engine has closed the derived shard by the time it is ready.
  return withDerived(checkpoint, async (derived) => {
    const engine = new EngineProcess(
      executable,
      ["serve", ...flags, ...derived],
      cluster && underMpirun(cluster.mpirun),
    );
    const { pid } = engine;
    if (pid) void engine.ended.then(registerProcess({ kind: "engine", pid, model: checkpoint.folder }));
    try {
      return await EngineClient.connect(engine, checkpoint);
    } catch (error) {
      await engine.kill();
      throw error;
    }
  });
}

export function remarkOnDirect(
  { folder }: Checkpoint,
  plan: Plan,
  { direct }: Settings,
  stats: Stats | undefined,
): void {
  if (direct && plan.experts > 0 && stats?.bytes_read_direct === 0)
    log(`--direct (DIRECT) had no effect on ${folder}: its file system refuses direct reads.`);
}

/** Starts an engine for the time of `use`. */
export async function withEngine<Result>(
  host: Host,
  checkpoint: Checkpoint,
  plan: Plan,
  settings: Settings,
  use: (engine: EngineClient) => Promise<Result>,
): Promise<Result> {
  const engine = await startEngine(host, checkpoint, plan, settings);
  try {
    const result = await use(engine);
    remarkOnDirect(checkpoint, plan, settings, engine.latest);
    await engine.close();
    return result;
  } finally {
    await engine.kill();
  }
}

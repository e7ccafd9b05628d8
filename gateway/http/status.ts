// GET /health, /experts and /profile. Without the key they answer, but tell nothing.
import type { Hono } from "hono";
import type { ExpertMap, Profile, Routed } from "../../launcher/engine/telemetry.ts";
import type { Outcome } from "../service.ts";
import type { Env, Gateway } from "./context.ts";
import { invalid } from "./errors.ts";
import { abilitiesOf } from "./models.ts";
import { tokenCeiling } from "./requests.ts";

export const STATUS_PATHS = ["/health", "/experts", "/profile"];
const KEPT_STEPS = 64;
const KEPT_TURNS = 120;

/** The last items of a numbered series. */
class Recent<Item> {
  seq = 0;
  private readonly items: Item[] = [];

  constructor(private readonly kept: number) {}

  add(item: Item): void {
    this.seq++;
    if (this.items.push(item) > this.kept) this.items.shift();
  }

  since(seq: number): Item[] {
    return this.items.slice(Math.max(0, this.items.length - (this.seq - seq)));
  }
}

function cellsOf(routed: Routed, cols: number): number[] {
  return routed.flatMap((experts, row) => experts.map((expert) => row * cols + expert));
}

/** As the engine's HITS. */
function bitsHex({ rows, cols }: ExpertMap, routed: Routed = []): string {
  const bits = Buffer.alloc(Math.ceil((rows * cols) / 8));
  for (const cell of cellsOf(routed, cols)) bits[cell >> 3] = bits.readUInt8(cell >> 3) | (1 << (cell & 7));
  return bits.toString("hex");
}

/** As the engine's HITL. */
function cellsHex({ rows, cols }: ExpertMap, routed: Routed): string {
  const digits = rows * cols <= 1 << 16 ? 4 : 6;
  return cellsOf(routed, cols)
    .map((cell) => cell.toString(16).padStart(digits, "0"))
    .join("");
}

type TurnProfile = Profile & Pick<Outcome["stats"], "draft_proposed" | "draft_accepted">;

function profileOf({ stats }: Outcome, prompt_tokens: number, completion_tokens: number): TurnProfile {
  const { prefill, decode } = stats.phases;
  const total = (key: keyof Profile & keyof typeof prefill): number => Number((prefill[key] + decode[key]).toFixed(6));
  return {
    wall_s: total("wall_s"),
    prompt_tokens,
    completion_tokens,
    expert_disk_s: total("expert_disk_s"),
    expert_wait_s: total("expert_wait_s"),
    expert_matmul_s: total("expert_matmul_s"),
    attention_s: total("attention_s"),
    lm_head_s: total("lm_head_s"),
    forwards: total("forwards"),
    draft_proposed: stats.draft_proposed,
    draft_accepted: stats.draft_accepted,
  };
}

function healthDetails(gateway: Gateway, abilities: object): object {
  const { restarts, scheduler, telemetry, engine } = gateway.service.status();
  return {
    model: gateway.modelId,
    arch: gateway.service.plan.family,
    kv_slots: scheduler.capacity,
    max_tokens: tokenCeiling(gateway),
    context_tokens: gateway.service.plan.context,
    ...abilities,
    engine,
    engine_restarts: restarts,
    tiers: telemetry.tiers,
    hwinfo: telemetry.hardware,
    scheduler,
  };
}

export function addStatus(app: Hono<Env>, gateway: Gateway): void {
  const { service } = gateway;
  const abilities = abilitiesOf(gateway);
  const turns = new Recent<TurnProfile>(KEPT_TURNS);
  const steps = new Recent<Routed>(KEPT_STEPS);
  service.onTurn((outcome, job, emitted) => turns.add(profileOf(outcome, job.prompt.length, emitted)));
  if (service.plan.experts > 0) service.onStep((step) => steps.add(step));

  app.get("/health", (c) => {
    const { state } = service.status();
    const details = c.var.authorised ? healthDetails(gateway, abilities) : {};
    if (state === "ready") return c.json({ status: "ok", ...details });
    return c.json({ status: state, ...details }, 503, { "Retry-After": "5" });
  });

  app.get("/experts", (c) => {
    const since = c.req.query("since");
    if (since !== undefined && !/^\d+$/.test(since)) throw invalid("since", "must be a live_seq of an earlier answer.");
    const { experts, hits } = service.status().telemetry;
    if (!c.var.authorised || !experts) {
      const nothing = since === undefined ? { map: "", hits: "", seq: 0 } : { steps: [] };
      return c.json({ rows: 0, cols: 0, live_seq: 0, ...nothing });
    }
    const head = { rows: experts.rows, cols: experts.cols, live_seq: steps.seq };
    if (since) return c.json({ ...head, steps: steps.since(Number(since)).map((step) => cellsHex(experts, step)) });
    return c.json({ ...head, map: experts.bytes.toString("hex"), hits: bitsHex(experts, hits), seq: turns.seq });
  });

  app.get("/profile", (c) =>
    c.json(c.var.authorised ? { seq: turns.seq, turns: turns.since(0) } : { seq: 0, turns: [] }),
  );
}

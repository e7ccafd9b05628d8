// The page, and what it needs beyond the public routes.

import type { Hono } from "hono";
import { leftInRam } from "../../launcher/backends/gpu-plan.ts";
import type { DashboardFiles } from "../../launcher/host.ts";
import type { Env, ServerContext } from "../http/context.ts";
import { ApiError } from "../http/errors.ts";
import type { Outcome } from "../service.ts";
import { codecOf } from "../text/open.ts";
import { Atlas, type Routing } from "./atlas.ts";
import { pageFiles } from "./page.ts";
import { SpeedMeter } from "./speed.ts";
import { TOPICS, type Topics } from "./topics.ts";
import type { DashboardState, LastTurn } from "./views.ts";

export interface DashboardOptions extends Routing {
  readonly files: DashboardFiles;
  readonly topics?: Topics;
}

function lastTurnOf({ stats }: Outcome): LastTurn {
  const { prefill, decode } = stats.phases;
  const hits = prefill.expert_hits + decode.expert_hits;
  const needed = hits + prefill.expert_misses + decode.expert_misses;
  return {
    decodeTps: stats.decode_tps || null,
    prefillTps: stats.prefill_tps || null,
    hitRate: needed > 0 ? hits / needed : null,
    peakBytes: stats.peak_rss_bytes,
  };
}

function addState(app: Hono<Env>, { service, conversations, modelId }: ServerContext, atlas: Atlas | undefined): void {
  const { plan } = service;
  const meter = new SpeedMeter();
  let last: LastTurn | null = null;
  service.onToken(() => meter.token(performance.now()));
  service.onTurn((outcome) => {
    last = lastTurnOf(outcome);
    meter.pause();
  });
  app.get("/dashboard/state", (c) => {
    // A turn that is cancelled has no outcome.
    if (service.status().scheduler.active === 0) meter.pause();
    return c.json({
      model: modelId,
      family: plan.family,
      context: plan.context,
      parameters: { total: plan.params_total, active: plan.params_active },
      expertLayers: service.checkpoint.inventory.expertLayers.map(({ layer }) => layer),
      can: conversations.can,
      memory: {
        budget: plan.budget_bytes,
        total: plan.ram_bytes,
        weights: leftInRam(plan).dense,
        cache: plan.cache_bytes,
        state: leftInRam(plan).state + plan.snapshot_bytes,
        experts: plan.expert_bytes,
      },
      speed: meter.read(performance.now()),
      last,
      atlas: atlas?.status ?? null,
    } satisfies DashboardState);
  });
}

function addAtlas(app: Hono<Env>, atlas: Atlas | undefined): void {
  const path = "/dashboard/atlas";
  if (!atlas) {
    app.all(path, () => {
      throw new ApiError(404, "not_found", "This model has no experts, so it has no atlas.");
    });
    return;
  }
  app.get(path, (c) => c.json(atlas.view));
  app.post(path, (c) => {
    void atlas.measure();
    return c.json(atlas.status, 202);
  });
  app.delete(path, async (c) => {
    await atlas.cancel();
    return c.json(atlas.status);
  });
}

/** Answers the atlas, if the model has experts. */
export function addDashboard(app: Hono<Env>, context: ServerContext, options: DashboardOptions): Atlas | undefined {
  const { service, openPaths } = context;
  for (const [path, respond] of Object.entries(pageFiles(options.files))) {
    openPaths.add(path);
    app.get(path, respond);
  }
  const encode = (text: string): number[] => codecOf(service.checkpoint).encodePrompt(text, { raw: true });
  const survey = { service, topics: options.topics ?? TOPICS, encode };
  const atlas = service.plan.experts > 0 ? new Atlas(survey, options) : undefined;
  addState(app, context, atlas);
  addAtlas(app, atlas);
  return atlas;
}

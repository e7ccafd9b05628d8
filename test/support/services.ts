// Services on tiny models, driven in token ids.
import { vi } from "vitest";
import { openService } from "../../gateway/scheduler/open.ts";
import type { Job, Service } from "../../gateway/service.ts";
import type { families } from "../../generated/launcher/dispatch.ts";
import { type Request, startEngine } from "../../launcher/engine/client.ts";
import type { Host } from "../../launcher/host.ts";
import type { Checkpoint } from "../../launcher/model/checkpoint.ts";
import { planModel } from "../../launcher/model/plan.ts";
import type { Settings } from "../../launcher/settings.ts";
import { casesOf } from "../../launcher/verify/cases.ts";
import { host, makeModel } from "./engines.ts";

const executables = new Map<string, Promise<string>>();

/** It looks at the sources once for each family. */
export const quickHost: Host = Object.assign(Object.create(host), {
  engine: (family: (typeof families)[number]) => {
    if (!executables.has(family.id)) executables.set(family.id, host.engine(family));
    return executables.get(family.id);
  },
});

export const SMALL = { ctx: 256, threads: 1, ram: 2, tuneProfile: false } as const;

export function modelOf(scratch: string, family: string, seed = 0): Promise<Checkpoint> {
  return makeModel(scratch, casesOf(host.oracles, family)[0] as string, { seed });
}

export async function serving<Result>(
  model: Checkpoint,
  settings: Settings,
  use: (service: Service) => Promise<Result>,
) {
  const service = await openService(quickHost, model, { ...SMALL, kvSave: false, ...settings });
  try {
    return await use(service);
  } finally {
    await service.close();
  }
}

export async function answerOf(service: Service, job: Job) {
  const generation = await service.submit(job);
  const ids: number[] = [];
  for await (const { id } of generation) ids.push(id);
  return { ids, ...(await generation.outcome()) };
}

/** What a bare engine answers to each, with nothing reused. */
export async function alone(model: Checkpoint, requests: readonly Request[]) {
  const engine = await startEngine(quickHost, model, planModel(model, SMALL, false), SMALL);
  try {
    const replies = [];
    for (const request of requests) {
      await engine.generate({ prompt: [request.prompt[0] ? 0 : 1], maxTokens: 0 });
      replies.push(await engine.generate(request));
    }
    return replies;
  } finally {
    await engine.close();
  }
}

/** A job that keeps its session until it is released. */
export function heldJob(prompt: readonly number[], more: Partial<Job> = {}) {
  let release = () => {};
  const released = new Promise<undefined>((resolve) => {
    release = () => resolve(undefined);
  });
  return { job: { prompt, maxTokens: 2, constraint: { mask: () => released, accept() {} }, ...more }, release };
}

/** With what it wrote to stderr. */
export async function logging<Result>(use: () => Promise<Result>) {
  const write = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  try {
    return { result: await use(), said: write.mock.calls.map(([text]) => text).join("") };
  } finally {
    write.mockRestore();
  }
}

// 32 clients of one server, which hang up at random.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, it, vi } from "vitest";
import { startServer } from "../../gateway/http/server.ts";
import type { Service } from "../../gateway/service.ts";
import { RandomBytes } from "../../launcher/synth/random.ts";
import { scratchFolder } from "../support/commands.ts";
import { chatModel } from "../support/gateway.ts";
import { quickHost, SMALL } from "../support/services.ts";

const CLIENTS = 32;
const scratch = scratchFolder();
setFlagsFromString("--expose-gc");
const collectGarbage = runInNewContext("gc");

/** Conversations that share their starts, so that sessions are reused, copied and restored. */
const BODIES = Array.from({ length: 24 }, (_, seed) => ({
  model: "tiny",
  messages: [
    { role: "system", content: `You are the assistant number ${seed % 3}.` },
    ...Array.from({ length: 1 + 2 * (seed % 2) }, (_, turn) => ({
      role: turn % 2 ? "assistant" : "user",
      content: `${seed >> 1}: ${turn}`,
    })),
  ],
  seed,
  temperature: 1,
  max_tokens: 8 + seed,
  ignore_eos: true,
  stream: true,
}));

/** Hangs up after so many events, or for 0 as soon as the request is sent. Answers the text of a whole reply. */
async function ask(url: string, body: object, patience = Infinity): Promise<string | undefined> {
  const sent = request(`${url}/v1/chat/completions`, { method: "POST", agent: false }).on("error", () => {});
  try {
    await once(sent.end(JSON.stringify(body)), "finish");
    if (patience === 0) return undefined;
    const [response] = (await once(sent, "response")) as [IncomingMessage];
    let text = "";
    for await (const piece of response.setEncoding("utf8")) {
      text += piece;
      if (text.split("\n\n").length > patience) return undefined;
    }
    const events = text.match(/(?<=^data: ).*/gm) ?? [];
    expect([response.statusCode, events.pop()], text).toEqual([200, "[DONE]"]);
    const chunks = events.map((event) => JSON.parse(event));
    expect(new Set(chunks.map(({ id }) => id)).size).toBe(1);
    return chunks
      .map(({ choices: [{ delta, finish_reason }] }) => (delta.content ?? "") + (finish_reason ?? ""))
      .join("");
  } finally {
    sent.destroy();
  }
}

it.each(["qwen3-moe", "qwen36"])("%s loses and crosses no reply, and its memory stays flat", async (family) => {
  const model = await chatModel(scratch, family);
  const options = { ...SMALL, model, modelId: "tiny", host: "127.0.0.1", port: 0, usage: false } as const;
  const references: (string | undefined)[] = [];
  const single = await startServer(quickHost, { ...options, kvSlots: 1, kvSave: false });
  try {
    for (const body of BODIES) references.push(await ask(single.url, body));
  } finally {
    await single.close();
  }
  expect(new Set(references).size).toBe(BODIES.length);

  let service!: Service;
  const server = await startServer(quickHost, { ...options, maxQueue: 4 * CLIENTS }, (_app, context) => {
    service = context.service;
  });
  const seen = { finished: 0, hungUp: 0, early: 0 };
  const wave = async (seed: number, requests: number) => {
    const client = async (number: number) => {
      for (const word of new RandomBytes(seed, `client ${number}`).words(requests)) {
        const [choice, fate] = [word % BODIES.length, (word >>> 8) % 16];
        const reply = await ask(server.url, BODIES[choice] as object, fate < 6 ? fate : Infinity);
        if (fate >= 6) expect(reply).toBe(references[choice]);
        seen[fate >= 6 ? "finished" : fate > 0 ? "hungUp" : "early"]++;
      }
    };
    await Promise.all(Array.from({ length: CLIENTS }, (_, number) => client(number)));
    await vi.waitFor(() => expect(service.status().scheduler).toMatchObject({ active: 0, queued: 0 }), 60_000);
    collectGarbage();
    collectGarbage(); // the first leaves buffers to a background sweep
    const { heapUsed, arrayBuffers } = process.memoryUsage();
    const engine = 1024 * Number(execFileSync("ps", ["-o", "rss=", "-p", String(service.status().engine.pid)]));
    return { heapUsed, arrayBuffers, engine };
  };
  try {
    const [warm, late] = [await wave(1, 4), await wave(2, 8)];
    expect(late.heapUsed - warm.heapUsed).toBeLessThan(2e6);
    expect(late.arrayBuffers - warm.arrayBuffers).toBeLessThan(1e6 + service.plan.snapshot_bytes);
    expect(late.engine - warm.engine).toBeLessThan(2e6);

    const { scheduler, restarts } = service.status();
    const { completed, cancelled } = scheduler;
    expect({ ...scheduler, restarts }).toMatchObject({
      capacity: 4,
      failed: 0,
      rejected: 0,
      timed_out: 0,
      restarts: 0,
    });
    expect(completed).toBeGreaterThanOrEqual(seen.finished);
    expect(cancelled).toBeGreaterThan(0);
    // A client that hangs up at once may be gone before its request reaches the queue.
    expect(completed + cancelled).toBeGreaterThanOrEqual(seen.finished + seen.hungUp);
    expect(completed + cancelled).toBeLessThanOrEqual(CLIENTS * 12);
  } finally {
    await server.close();
  }
});

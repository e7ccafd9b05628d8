// `coli serve` in a process of its own, and a client of it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { Refusal } from "../../launcher/errors.ts";

export interface Completion {
  readonly prompt: readonly number[];
  readonly maxTokens: number;
  readonly temperature: number;
  readonly seed: number;
}

/** Answers when each token arrived, in milliseconds. */
export type Complete = (completion: Completion) => Promise<number[]>;

async function stream(url: string, model: string, { maxTokens, ...completion }: Completion): Promise<number[]> {
  const body = { ...completion, model, max_tokens: maxTokens, top_p: 1, ignore_eos: true, stream: true };
  const sent = request(`${url}/v1/completions`, { method: "POST", headers: { "Content-Type": "application/json" } });
  const [response] = (await once(sent.end(JSON.stringify(body)), "response")) as [IncomingMessage];
  if (response.statusCode !== 200) throw new Refusal(`coli serve answered ${await text(response)}`);
  const times: number[] = [];
  for await (const line of createInterface(response)) {
    if (line.startsWith("data: {") && JSON.parse(line.slice("data: ".length)).choices?.[0]?.text)
      times.push(performance.now());
  }
  if (times.length !== maxTokens) throw new Refusal(`coli serve sent ${times.length} tokens instead of ${maxTokens}.`);
  return times;
}

export async function withServer<Result>(
  launcher: string,
  flags: readonly string[],
  use: (complete: Complete) => Promise<Result>,
): Promise<Result> {
  const args = [launcher, "serve", "--host", "127.0.0.1", "--port", "0", "--json", ...flags];
  const env = { ...process.env, COLI_API_KEY: undefined };
  const server = spawn(process.execPath, args, { env, stdio: ["ignore", "pipe", "inherit"] });
  const exited = once(server, "exit");
  try {
    for await (const line of createInterface(server.stdout)) {
      const { url, model } = JSON.parse(line);
      return await use((completion) => stream(url, model, completion));
    }
    throw new Refusal("coli serve ended before it was ready.");
  } finally {
    server.kill();
    await exited;
  }
}

// A running server as the partner, through OpenAI's chat completions.
import { existsSync, realpathSync } from "node:fs";
import { z } from "zod";
import type { Content } from "../../gateway/conversation.ts";
import { messageOf, Refusal, UsageError } from "../errors.ts";
import { MODALITIES } from "../media/media.ts";
import { listProcesses } from "../processes.ts";
import { linesOf } from "./lines.ts";
import { ContextFull, type Partner, type Question } from "./partner.ts";

const CONNECT_MS = 10_000;

const failure = z.object({ message: z.string(), code: z.unknown().optional() });
const models = z.object({
  data: z.array(z.object({ id: z.string(), input_modalities: z.array(z.string()).nullish() })).min(1),
});
const chunk = z.object({
  error: failure.nullish(),
  choices: z
    .array(
      z.object({
        delta: z.object({ content: z.string().nullish(), reasoning_content: z.string().nullish() }).nullish(),
        finish_reason: z.string().nullish(),
      }),
    )
    .default([]),
  usage: z
    .object({
      prompt_tokens: z.number(),
      completion_tokens: z.number(),
      prompt_tokens_details: z.object({ cached_tokens: z.number().default(0) }).nullish(),
    })
    .nullish(),
});

/** The address of a server that coli started for this model, by the user's registry alone. */
export function registeredServer(folder: string): string | undefined {
  const servers = listProcesses({ clear: true }).running.filter(({ kind }) => kind === "server");
  const url = servers.find(({ model }) => existsSync(model) && realpathSync(model) === realpathSync(folder))?.url;
  return url?.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:");
}

function rootOf(address: string): string {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password)
    throw new UsageError(
      "--attach must be a server's address, such as http://127.0.0.1:8000. A key goes in --api-key.",
    );
  return url.origin + url.pathname.replace(/(\/v1)?\/*$/, "");
}

function refusalOf(root: string, { message, code }: z.infer<typeof failure>): Refusal {
  return code === "context_length_exceeded" ? new ContextFull(message) : new Refusal(`${root} says: ${message}`);
}

function parsed<Value>(schema: z.ZodType<Value>, text: string): Value | undefined {
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

function partsOf(content: Content): string | object[] {
  if (typeof content === "string") return content;
  return content.map((part) => {
    if (typeof part === "string") return { type: "text", text: part };
    const data = Buffer.from(part.bytes).toString("base64");
    return part.modality === "image"
      ? { type: "image_url", image_url: { url: `data:application/octet-stream;base64,${data}` } }
      : { type: "input_audio", input_audio: { data, format: "wav" } };
  });
}

function bodyOf(model: string, { messages, continues, maxTokens, sampling, thinking }: Question): string {
  return JSON.stringify({
    model,
    messages: messages.map(({ role, content, reasoning }) => ({
      role,
      content: partsOf(content),
      reasoning_content: reasoning,
    })),
    ...(continues && { continue_final_message: true, add_generation_prompt: false }),
    max_tokens: maxTokens,
    temperature: sampling.temperature,
    top_k: sampling.topK,
    top_p: sampling.topP ?? 1,
    seed: sampling.seed,
    enable_thinking: thinking,
    stream: true,
    stream_options: { include_usage: true },
  });
}

export async function attachPartner(address: string, key: string | undefined): Promise<Partner> {
  const root = rootOf(address);
  const foreign = (): Refusal => new Refusal(`${root} doesn't answer as \`coli serve\` does. Check the address.`);
  const lost = (error: unknown): Refusal =>
    new Refusal(
      `No answer from ${root} (${messageOf((error as Error).cause ?? error)}). Check that \`coli serve\` runs there.`,
    );

  async function ask(path: string, init: RequestInit): Promise<Response> {
    const headers = { "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) };
    // The conversation and the key go to this address only.
    const response = await fetch(root + path, { ...init, headers, redirect: "error" }).catch((error) => {
      throw lost(error);
    });
    if (response.ok) return response;
    const body = parsed(z.object({ error: failure }), await response.text());
    if (response.status === 401)
      throw new Refusal(
        `${root} ${key ? "refuses this" : "needs a"} key. Pass the server's with --api-key, or load the model here with --no-attach.`,
      );
    throw body ? refusalOf(root, body.error) : foreign();
  }

  const listed = await ask("/v1/models", { signal: AbortSignal.timeout(CONNECT_MS) });
  const { id: model, input_modalities: inputs } = parsed(models, await listed.text())?.data[0] ?? {};
  if (model === undefined) throw foreign();
  return {
    name: `${model} at ${root}`,
    moreContext: "restart the server with a larger --ctx",
    modalities: inputs ? MODALITIES.filter((modality) => inputs.includes(modality)) : undefined,
    async answer(question, show) {
      const { body } = await ask("/v1/chat/completions", {
        method: "POST",
        body: bodyOf(model, question),
        signal: question.signal,
      });
      if (!body) throw foreign();
      let [finish, usage]: [string?, z.infer<typeof chunk>["usage"]?] = [];
      let first: number | undefined;
      try {
        for await (const line of linesOf(body)) {
          const data = /^data: ?(?!\s*\[DONE\])(.*)/s.exec(line)?.[1];
          if (!data) continue;
          const event = parsed(chunk, data);
          if (!event) throw foreign();
          if (event.error) throw refusalOf(root, event.error);
          const { delta, finish_reason } = event.choices[0] ?? {};
          if (delta?.reasoning_content || delta?.content) first ??= performance.now();
          if (delta?.reasoning_content) show("reasoning", delta.reasoning_content);
          if (delta?.content) show("text", delta.content);
          finish = finish_reason ?? finish;
          usage = event.usage ?? usage;
        }
      } catch (error) {
        throw error instanceof Refusal ? error : lost(error);
      }
      if (!finish) throw lost("it broke off");
      const newTokens = usage?.completion_tokens ?? 0;
      return {
        limited: finish === "length",
        promptTokens: usage?.prompt_tokens ?? 0,
        reused: usage?.prompt_tokens_details?.cached_tokens ?? 0,
        newTokens,
        tokensPerSecond: first && newTokens > 1 ? (1000 * (newTokens - 1)) / (performance.now() - first) : 0,
        remarks: [],
      };
    },
    close: async () => {},
  };
}

// A checkpoint without a tokenizer completes token ids. Its text is the ids themselves, each after a space.
import { Refusal } from "../../launcher/errors.ts";
import { stopTokens } from "../../launcher/text/generation.ts";
import type { CompletionRequest, Conversations, Reply } from "../conversation.ts";
import type { Service } from "../service.ts";

export function withoutTokenizer(service: Service): Conversations {
  const { folder } = service.checkpoint;
  const stops = stopTokens(folder);

  function refuse(what: string): never {
    throw new Refusal(
      `${what} needs a tokenizer, and the model has no tokenizer.json. Copy it there, or send token ids to /v1/completions.`,
    );
  }

  async function complete({ prompt, stopStrings, format, ignoreEos, ...job }: CompletionRequest): Promise<Reply> {
    if (typeof prompt === "string") refuse("A prompt of text");
    if (stopStrings?.length || format) refuse(format ? "response_format" : "stop");
    const generation = await service.submit({ ...job, prompt, stops: ignoreEos ? [] : stops });
    let completionTokens = 0;
    return {
      prompt,
      queuedSeconds: generation.queuedSeconds,
      async *[Symbol.asyncIterator]() {
        for await (const { id, logprobs } of generation) {
          completionTokens++;
          if (logprobs) yield { type: "logprobs", id, logprobs };
          yield { type: "text", text: ` ${id}` };
        }
      },
      ending: async () => ({ ...(await generation.outcome()), completionTokens, reasoningTokens: 0 }),
    };
  }

  return {
    can: { chat: false, thinking: false, switchThinking: false, effort: false, tools: false, modalities: [] },
    chat: async () => refuse("Chat"),
    complete,
    countTokens: async () => refuse("Counting tokens"),
    tokenBytes: (id) => Buffer.from(` ${id}`),
  };
}

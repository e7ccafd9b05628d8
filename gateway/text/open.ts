import { Refusal } from "../../launcher/errors.ts";
import { modalitiesOf } from "../../launcher/media/files.ts";
import { withMarkers } from "../../launcher/media/in-text.ts";
import { placeRows } from "../../launcher/media/place.ts";
import type { Checkpoint } from "../../launcher/model/checkpoint.ts";
import { placeholdersOf } from "../../launcher/model/towers.ts";
import type { Settings } from "../../launcher/settings.ts";
import { stopTokens } from "../../launcher/text/generation.ts";
import { loadTokenizer, type TextCodec } from "../../launcher/text/tokenizer.ts";
import type { ChatRequest, Conversations, Reply, TextRequest } from "../conversation.ts";
import type { Grammars } from "../grammar/open.ts";
import type { Job, Service } from "../service.ts";
import { Attachments } from "./attachments.ts";
import { filesOf } from "./messages.ts";
import { refuseOverlong } from "./overlong.ts";
import { buildPrompt, type Prompt } from "./prompt.ts";
import { readReply, tokenText } from "./reply.ts";
import { type Grammar, Steering } from "./steering.ts";
import { withinBudget } from "./thinking-budget.ts";

const codecs = new WeakMap<Checkpoint, TextCodec>();

/** One for all who serve this checkpoint, since a tokenizer can take hundreds of MB. */
export function codecOf(checkpoint: Checkpoint): TextCodec {
  const codec = codecs.get(checkpoint) ?? loadTokenizer(checkpoint.folder, checkpoint.family);
  codecs.set(checkpoint, codec);
  return codec;
}

export function openConversations(service: Service, settings: Settings = {}): Conversations {
  const { checkpoint } = service;
  const { logits } = checkpoint.sizes;
  const { context } = service.plan;
  const codec = codecOf(checkpoint);
  const stops = stopTokens(checkpoint.folder);
  const format = codec.hasChat() ? codec.chatFormat() : undefined;
  const closing = codec.encodePieces([{ text: format?.replies.thinking?.close.trimEnd() ?? "", plain: false }]);
  const attachments = new Attachments(service, settings);
  let grammars: Promise<Grammars> | undefined;

  async function promptOf(
    request: Omit<ChatRequest, keyof TextRequest>,
    signal: AbortSignal | undefined,
  ): Promise<Prompt & Pick<Job, "media">> {
    const template = codec.chatFormat().origin;
    const attached = await attachments.read(filesOf(request.messages), signal);
    const built = buildPrompt(codec, request, context, attached);
    if (attached.length === 0) return built;
    const marked = withMarkers(built.ids, attached, { checkpoint, codec, template });
    const { prompt: ids, media } = placeRows(marked, attached, placeholdersOf(checkpoint), (item) => item.ids);
    return { ...built, ids, media, stableLength: () => built.stableLength() + ids.length - built.ids.length };
  }

  async function steer(
    { branches, reading }: Omit<Prompt, "stableLength">,
    { format: output, signal, ignoreEos }: TextRequest,
  ): Promise<Steering | undefined> {
    if (branches.length === 0) return undefined;
    let grammar: Grammar | undefined;
    if (output && branches.some(({ formatted }) => formatted)) {
      grammars ??= import("../grammar/open.ts").then(({ openGrammars }) => openGrammars(codec, logits, stops));
      grammar = await (await grammars).constrain(output, signal);
    }
    const close = reading.start === "thinking" ? reading.syntax.thinking?.close.trim() : undefined;
    return new Steering(
      branches.map(({ ids, formatted }) => ({ ids, grammar: formatted ? grammar : undefined })),
      logits,
      close === undefined
        ? undefined
        : {
            close,
            stops: ignoreEos ? [] : stops.filter((id) => !closing.includes(id)),
            textOf: tokenText(codec, reading).push,
          },
    );
  }

  async function reply(
    request: TextRequest,
    prompt: Omit<Prompt, "stableLength">,
    fresh: boolean,
    more: Partial<Job>,
  ): Promise<Reply> {
    const { maxTokens, sampling, logprobs, slot, signal, onRouted, stopStrings, skipLeadingStops, ignoreEos } = request;
    if (stopStrings?.includes("")) throw new Refusal("A stop string is empty. Leave it out.");
    if (ignoreEos && request.format)
      throw new Refusal("A response format ends at a stop token, so those cannot be ignored with it.");
    if (prompt.ids.length === 0) throw new Refusal("The prompt has no tokens. Give some text.");
    const steering = await steer(prompt, request);
    const { thinkingBudget: tokens = Infinity } = request;
    const constraint =
      tokens < maxTokens && prompt.reading.start !== "answer"
        ? withinBudget(codec, prompt.reading, { tokens, closing, logits }, steering)
        : steering;
    const onEnd = (): void => {
      signal?.removeEventListener("abort", onEnd);
      steering?.dispose();
    };
    // A reply that is given up before it is read frees its grammar too.
    if (steering) signal?.addEventListener("abort", onEnd);
    try {
      const job = { prompt: prompt.ids, maxTokens, sampling, logprobs, slot, signal, onRouted, constraint, ...more };
      const generation = await service.submit({ ...job, stops: ignoreEos ? [] : stops });
      return readReply(codec, generation, {
        prompt: prompt.ids,
        begun: prompt.begun,
        reading: { ...prompt.reading, stopStrings, skipLeadingStops },
        fresh,
        onEnd,
      });
    } catch (error) {
      onEnd();
      throw error;
    }
  }

  return {
    can: {
      chat: format !== undefined,
      thinking: format?.thinks ?? false,
      switchThinking: format?.thinks === true && format.switch !== undefined,
      effort: format?.hasEffort ?? false,
      tools: format?.tools !== undefined,
      modalities: format ? modalitiesOf(checkpoint, settings) : [],
    },
    async chat(request) {
      const prompt = await promptOf(request, request.signal);
      const fresh = !(request.continues && request.messages.at(-1)?.role === "assistant") && !request.format;
      return reply(request, prompt, fresh, { stableLength: prompt.stableLength(), media: prompt.media });
    },
    async complete(request) {
      const encode = (text: string): number[] => codec.encodePrompt(text, { raw: true });
      if (typeof request.prompt === "string") refuseOverlong(request.prompt, context, encode);
      const ids = typeof request.prompt === "string" ? encode(request.prompt) : request.prompt;
      const branches = request.format ? [{ ids: [], formatted: true }] : [];
      return reply(request, { ids, begun: 0, branches, reading: { syntax: {}, start: "answer" } }, false, {
        echoFrom: request.echoFrom,
      });
    },
    countTokens: async (request, signal) => (await promptOf(request, signal)).ids.length,
    tokenBytes: codec.tokenBytes,
  };
}

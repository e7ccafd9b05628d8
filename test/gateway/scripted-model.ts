// Conversations over a real tokenizer and template, with a model that says what a test gives it.
import type { ChatRequest, Reply } from "../../gateway/conversation.ts";
import type { Job, Service } from "../../gateway/service.ts";
import { codecOf, openConversations } from "../../gateway/text/open.ts";
import { families } from "../../generated/launcher/dispatch.ts";
import { byteLevel, EOS, folderWith } from "../text/checkpoints.ts";
import { TEMPLATES } from "./reply-templates.ts";

const SPECIAL = [
  ...["</think>", "<tool_call>", "</tool_call>", "]<]minimax[>[", "｜DSML｜", "<｜end▁of▁sentence｜>", "<｜User｜>"],
  ...["open", "close", "sep", "end_of_msg", "tool_call", "tool_call_begin", "message_model", "end_message"].map(
    (name) => `<|${name}|>`,
  ),
];
const LOGITS = 300;

export const question = [{ role: "user", content: "hi" }] as const;

export async function gather(reply: Reply) {
  const said = { text: "", reasoning: "", calls: [] as unknown[] };
  for await (const part of reply) {
    if (part.type === "toolCall") said.calls.push({ name: part.call.name, arguments: part.call.arguments });
    else if (part.type !== "logprobs") said[part.type] += part.text;
  }
  return said;
}

export function scripted(id: string, template = TEMPLATES[id]) {
  const added = SPECIAL.map((content, index) => [270 + index, { content, special: true }]);
  const folder = folderWith({
    "config.json": { eos_token_id: EOS },
    "tokenizer.json": byteLevel(),
    "tokenizer_config.json": { added_tokens_decoder: Object.fromEntries(added) },
    ...(template && { "chat_template.jinja": template }),
  });
  const towers = { image: { refused: "No images." }, audio: { refused: "No audio." } };
  const checkpoint = { folder, towers, family: families.find((family) => family.id === id), sizes: { logits: LOGITS } };
  const model = { job: undefined as unknown as Job, script: [] as number[], emitted: [] as number[], stopped: false };

  /** Where a constraint forbids the script's next token, the model takes the lowest that is allowed, and tries again. */
  async function submit(job: Job) {
    Object.assign(model, { job, emitted: [], stopped: false });
    let reason = "stop";
    return {
      queuedSeconds: 0,
      stop: () => Object.assign(model, { stopped: true }),
      outcome: async () => ({ reason }),
      async *[Symbol.asyncIterator]() {
        for (let [count, at] = [0, 0]; count < job.maxTokens; count++) {
          const mask = await job.constraint?.mask();
          const allows = (token: number) => !mask || ((mask[token >> 5] ?? 0) >>> (token & 31)) & 1;
          const wanted = model.script[at] ?? EOS;
          const token = allows(wanted) ? wanted : Array.from({ length: LOGITS }).findIndex((_, each) => allows(each));
          if (token === wanted) at++;
          if (job.stops?.includes(token)) return;
          job.constraint?.accept(token);
          model.emitted.push(token);
          yield { id: token, logprobs: job.logprobs === undefined ? undefined : { logprob: -1, top: [] } };
        }
        reason = "length";
      },
    };
  }

  const service = { checkpoint, plan: { context: 4096 }, submit } as unknown as Service;
  const conversations = openConversations(service);
  const codec = codecOf(service.checkpoint);
  const spell = (ids: readonly number[]) => Buffer.concat(ids.map(codec.tokenBytes)).toString();
  const encode = (text: string) => codec.encodePrompt(text, { raw: true }).slice(1);
  return {
    conversations,
    codec,
    model,
    spell,
    encode,
    async chat(says: string | number[], request: Partial<ChatRequest> = {}) {
      model.script = typeof says === "string" ? encode(says) : says;
      const reply = await conversations.chat({ messages: question, maxTokens: 5000, ...request });
      return { ...(await gather(reply)), ...(await reply.ending()), prompt: spell(reply.prompt) };
    },
  };
}

import { cells } from "../../launcher/media/media.ts";
import type { Plan } from "../../launcher/model/plan.ts";
import { type Job, ServiceError } from "../service.ts";

function isWithin(value: number, least: number, most: number): boolean {
  return Number.isInteger(value) && value >= least && value <= most;
}

function refuse(message: string): never {
  throw new ServiceError("bad_request", message);
}

/** What can be refused at once takes no place in the queue, and no session's conversation. */
export function checkJob(
  { prompt, maxTokens, echoFrom, slot, media = [] }: Job,
  { context, slots }: Plan,
  vocabulary: number,
): void {
  if (prompt.length === 0) refuse("The prompt has no tokens. Give some text.");
  if (!isWithin(maxTokens, 0, Infinity) && maxTokens !== Infinity)
    refuse(`The limit of new tokens is ${maxTokens}, but must be a whole number from 0.`);
  if (prompt.length + Math.min(maxTokens, 1) > context) {
    throw new ServiceError(
      "context_length_exceeded",
      `The prompt has ${prompt.length} tokens, which leaves no room in the context of ${context}. Shorten it, or raise --ctx.`,
    );
  }
  const isRow = (at: number): boolean =>
    media.some(({ position, layout }) => isWithin(at - position, 0, cells(layout) - 1));
  const bad = prompt.find((id, at) => !isWithin(id, 0, vocabulary - 1) && !isRow(at));
  if (bad !== undefined)
    refuse(`Token id ${bad} is out of range: this model's vocabulary has ids 0 to ${vocabulary - 1}.`);
  if (echoFrom !== undefined && !isWithin(echoFrom, 1, prompt.length))
    refuse(`Log-probabilities can start at positions 1 to ${prompt.length} of this prompt, and not at ${echoFrom}.`);
  if (echoFrom !== undefined && prompt.slice(echoFrom).some((id) => id < 0))
    refuse("Images and audio have no log-probabilities. Ask for those of the text after them.");
  if (slot !== undefined && !isWithin(slot, 0, slots - 1))
    refuse(`cache_slot is ${slot}, but must be from 0 to ${slots - 1}. Leave it out, or raise --kv-slots.`);
}

import { openService } from "../../gateway/scheduler/open.ts";
import { ServiceError } from "../../gateway/service.ts";
import { openConversations } from "../../gateway/text/open.ts";
import { Refusal } from "../errors.ts";
import type { Host } from "../host.ts";
import type { Checkpoint } from "../model/checkpoint.ts";
import type { Settings } from "../settings.ts";
import { cacheRemarks, trimmingLine } from "../streaming/speed-line.ts";
import { ContextFull, type Partner } from "./partner.ts";

export async function loadPartner(host: Host, checkpoint: Checkpoint, settings: Settings): Promise<Partner> {
  const service = await openService(host, checkpoint, settings);
  try {
    const conversations = openConversations(service, settings);
    if (!conversations.can.chat)
      throw new Refusal(
        `${checkpoint.folder} has no chat template. Copy chat_template.jinja there from the model's repository, or use \`coli run --raw\`.`,
      );
    const { context } = service.plan;
    const { maxContext } = checkpoint.sizes;
    return {
      name: `${settings.model} (${checkpoint.family.id}, context ${context})`,
      moreContext:
        context < maxContext ? `start again with a --ctx above ${context}, up to ${maxContext}` : "send less text",
      modalities: conversations.can.modalities,
      async answer(question, show) {
        try {
          const reply = await conversations.chat(question);
          for await (const part of reply)
            if (part.type === "text" || part.type === "reasoning") show(part.type, part.text);
          const { reason, reused, completionTokens, stats } = await reply.ending();
          return {
            limited: reason === "length",
            promptTokens: reply.prompt.length,
            reused,
            newTokens: completionTokens,
            tokensPerSecond: stats.decode_tps,
            remarks: [...cacheRemarks(stats), ...(settings.topp || settings.topk ? [trimmingLine(stats)] : [])],
          };
        } catch (error) {
          if (!(error instanceof ServiceError)) throw error;
          throw new (error.fault === "context_length_exceeded" ? ContextFull : Refusal)(error.message);
        }
      },
      close: () => service.close(),
    };
  } catch (error) {
    await service.close();
    throw error;
  }
}

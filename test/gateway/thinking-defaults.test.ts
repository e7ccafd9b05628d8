// What a request that is silent about thinking gets, on the templates of real families.
import { expect, test } from "vitest";
import { COUNT_FORM, conversationOf } from "../../gateway/http/anthropic/request.ts";
import { question, scripted } from "./scripted-model.ts";

const exchange = { env: { outgoing: { appendHeader() {} } } };

async function anthropicPrompt(id: string, body: object, options = {}) {
  const { conversations, chat } = scripted(id);
  const fields = COUNT_FORM.schema.parse({ model: "m", messages: question, ...body });
  return (await chat("", conversationOf(exchange, { conversations, options }, fields))).prompt;
}

test("a model that always thinks answers a plain request of Anthropic's API", async () => {
  expect(await anthropicPrompt("glm53", {})).toMatch(/<think>$/);
  expect(await anthropicPrompt("glm53", { thinking: { type: "adaptive" } })).toMatch(/<think>$/);
  await expect(anthropicPrompt("glm53", { thinking: { type: "disabled" } })).rejects.toThrow("cannot switch");
  expect(await anthropicPrompt("glm", {})).not.toMatch(/<think>$/);
});

// What a request that is silent about thinking gets, on the templates of real families.
import { expect, test, vi } from "vitest";
import { COUNT_FORM, conversationOf } from "../../gateway/http/anthropic/request.ts";
import { checkThinkingDefaults } from "../../gateway/http/requests.ts";
import { thinkingFromEnvironment } from "../../launcher/settings/others.ts";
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

test("--effort is for requests that think and name no effort", async () => {
  const prompt = (body: object) => anthropicPrompt("inkling", body, { think: true, effort: "low" });
  expect(await prompt({})).toContain("effort 0.2<");
  expect(await prompt({ output_config: { effort: "high" } })).toContain("effort 0.9<");
  expect(await prompt({ thinking: { type: "disabled" } })).toContain("effort 0<");
});

test.each([
  ["glm53", { think: false }, /^--no-think is refused: .*cannot switch/],
  ["kimi-linear", { think: true }, /^--think .*has no thinking/],
  ["kimi-k3", { think: true, effort: "minimal" }, /^--effort minimal .*Choose from: low/],
  ["kimi-k3", { think: false, effort: "low" }, /for thinking and for none/],
])("%s refuses the defaults %j at the start", async (id, options, cause) => {
  const { conversations } = scripted(id);
  await expect(checkThinkingDefaults({ conversations, options })).rejects.toThrow(cause);
});

test("COLI_THINK=off does not ask for thinking", () => {
  const read = (value: string) => vi.stubEnv("COLI_THINK", value) && thinkingFromEnvironment();
  expect(["1", "on", "0", "OFF", "false"].map(read)).toEqual([true, true, undefined, undefined, undefined]);
  vi.unstubAllEnvs();
});

// A server with drafts says what one without says.
import { afterAll, expect, test } from "vitest";
import { send } from "../gateway/clients.ts";
import { scratchFolder } from "../support/commands.ts";
import { chatModel, startGateway } from "../support/gateway.ts";

// Recurrent, so that a rejection has the most to undo.
const folder = await chatModel(scratchFolder(), "qwen36");
const start = (depth: number) => startGateway(folder, ["--ctx", 512, "--kv-slots", 3, "--draft", depth]);
const [plain, drafting] = await Promise.all([start(0), start(8)]);
afterAll(() => Promise.all([plain.stop(), drafting.stop()]));

const schema = {
  type: "object",
  properties: { the_colour_of_the_door: { enum: ["crimson red", "forest green"] }, größe_in_metern: { enum: [1, 2] } },
  required: ["the_colour_of_the_door", "größe_in_metern"],
  additionalProperties: false,
};
const formatted = { response_format: { type: "json_schema", json_schema: { name: "door", schema } } };
const question = { role: "user", content: "Which door?" };

async function say(gateway, request) {
  const asked = { model: "tiny", messages: [question], max_tokens: 120, temperature: 1, seed: 5, ...request };
  const { choices, usage } = await (await gateway.post("/v1/chat/completions", asked)).json();
  return { ...choices[0], tokens: usage.completion_tokens };
}

async function saidByBoth(request) {
  const [expected, said] = await Promise.all([say(plain, request), say(drafting, request)]);
  expect(said).toEqual(expected);
  return said;
}

const lastTurn = async (gateway) => (await gateway.get("/profile")).turns.at(-1);

test("a schema's spans are drafted, and counted in the profile and the metrics", async () => {
  const { message } = await saidByBoth({ ...formatted, logprobs: true });
  expect(Object.keys(JSON.parse(message.content))).toEqual(schema.required);
  const [without, turn] = [await lastTurn(plain), await lastTurn(drafting)];
  expect(without).toMatchObject({ draft_proposed: 0, draft_accepted: 0 });
  expect(turn.draft_accepted).toBeGreaterThanOrEqual(8);
  expect(turn.forwards).toBe(without.forwards - turn.draft_accepted);
  const { body } = await send(drafting, "GET /metrics");
  expect(body).toContain(`\ncoli_draft_proposed_total ${turn.draft_proposed}\n`);
  expect(body).toContain(`\ncoli_draft_accepted_total ${turn.draft_accepted}\n`);
});

test.each([
  ["a stop string", { stop: "our_" }],
  ["the limit", { max_tokens: 9 }],
])("%s within a span ends the reply there, and the conversation goes on the same", async (_, end) => {
  const { message } = await saidByBoth({ ...formatted, ...end });
  expect(message.content).toMatch(/^\{\s*"the_?c?o?l?$|^\{\s*"the_colo?$/);
  await saidByBoth({ messages: [question, message, question], max_tokens: 12, logprobs: true });
});

test("requests that run at once, with and without a grammar, get their own replies", () =>
  Promise.all(
    [formatted, { ...formatted, temperature: 0 }, { temperature: 0, max_tokens: 40 }, { ...formatted, seed: 6 }].map(
      saidByBoth,
    ),
  ));

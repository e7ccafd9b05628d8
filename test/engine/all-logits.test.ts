import { expect, it } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import { casesOf } from "../../launcher/verify/cases.ts";
import { scratchFolder } from "../support/commands.ts";
import { answerIn, host, logitsOf, makeModel, randomIds, serve, submitFrame } from "../support/engines.ts";

const scratch = scratchFolder();

it.for(families)("$id: logits=all gives each position the logits of a prompt that ends there", async ({ id }) => {
  const model = await makeModel(scratch, casesOf(host.oracles, id)[0] as string);
  const prompt = randomIds(model, 65); // two full passes and one token
  const width = model.sizes.logits;
  await serve(model, { slots: 2 }, async (served) => {
    // The slot knows the prompt already, and a neighbour competes for the passes.
    const plain = await served.answer(prompt);
    const neighbour = submitFrame(prompt, { id: "n", slot: 1 });
    served.engine.send(`${submitFrame(prompt).replace("logits=1", "logits=all")}\n${neighbour}`);
    const frames = [...(await served.until(/^(DONE|ERROR) /)), ...(await served.until(/^(DONE|ERROR) /))];
    expect(answerIn(frames, "n")).toEqual(plain);
    expect(answerIn(frames).ids).toEqual(plain.ids);
    const rows = logitsOf(answerIn(frames));
    expect(rows).toHaveLength(prompt.length * width);
    for (const length of [1, 18, 32, 33, 65]) {
      const alone = await served.answer(prompt.slice(0, length), { maxTokens: 0 });
      expect(rows.slice((length - 1) * width, length * width), `after ${length}`).toEqual(logitsOf(alone));
    }
  });
});

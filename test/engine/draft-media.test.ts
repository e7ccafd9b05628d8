// Drafts after an image: its rows have no ids to look up, and no embedding of their own for a head.
import { describe, expect, it } from "vitest";
import { type EngineClient, withEngine } from "../../launcher/engine/client.ts";
import { placeMedia } from "../../launcher/media/place.ts";
import { prepareMedia } from "../../launcher/media/prepare.ts";
import { planModel } from "../../launcher/model/plan.ts";
import { placeholdersOf, towerFor } from "../../launcher/model/towers.ts";
import { scratchFolder } from "../support/commands.ts";
import { host, randomIds } from "../support/engines.ts";
import { caseModel, png } from "../support/media-model.ts";

const scratch = scratchFolder();

describe("a draft head", () => {
  it("changes no token after an image, and guesses the same in any chunks and after a fork", async () => {
    const model = await caseModel(scratch, "qwen36", [], true);
    const tower = towerFor(model, "image");
    const text = (count: number, seed: number) =>
      randomIds(model, count, seed).filter((id) => id !== tower.placeholder);
    async function showing(seed: number, after: number[]) {
      const file = { modality: "image", name: "noise", bytes: png(70, 50, seed) };
      const item = await prepareMedia(file, tower, model.folder, 40);
      return placeMedia([...text(20, 0), tower.placeholder, ...after], [item], placeholdersOf(model));
    }
    async function reply(engine: EngineClient, shown) {
      const guesses = [];
      const request = { ...shown, maxTokens: 10, logits: true, onGuess: (guess) => guesses.push(guess) };
      const { ids, logits } = await engine.generate(request);
      return { said: { ids, logits }, guesses: guesses.slice(0, 3) };
    }
    const replies = (more, ...prompts) => {
      const settings = { ctx: 160, threads: 1, ...more };
      return withEngine(host, model, { ...planModel(model, settings, false), ...more }, settings, async (engine) => {
        const all = [];
        for (const shown of prompts) all.push(await reply(engine, shown));
        return all;
      });
    };
    const [long, fork, other] = [await showing(1, text(30, 1)), await showing(1, [3]), await showing(2, [3])];
    const plain = await replies({ draft: 0 }, long, fork, other);
    const drafted = await replies({}, long, fork, other);
    expect(drafted.map(({ said }) => said)).toEqual(plain.map(({ said }) => said));
    expect(drafted.map(({ guesses }) => guesses.length)).toEqual([3, 3, 3]);
    for (const [at, shown] of [long, fork, other].entries())
      expect(await replies({ chunk: 5 }, shown)).toEqual([drafted[at]]);
  });
});

import { expect, test } from "vitest";
import { coli, scratchFolder } from "../support/commands.ts";
import { replace, smallWorkspace } from "../support/workspace.ts";

const scratch = scratchFolder();

test("a mistake in a descriptor is traced to its layer and block", async () => {
  const root = await smallWorkspace(scratch, ["olmoe", "glm53"]);
  replace(root, "families/olmoe.ts", "renormalise: c.renormalise", "renormalise: c.renormalise.not()");
  replace(root, "families/glm53.ts", "...c.mixing,", "...c.mixing, iterations: 1,");
  expect((await coli(["build"], { root })).status).toBe(0);
  const folders = ["olmoe", "glm53"].map((id) => `families/oracle/${id}/plain`);
  const { cases } = JSON.parse((await coli(["verify", ...folders, "--json"], { root })).stdout);
  expect(cases).toMatchObject([
    { divergence: { layer: 0, point: "feedForward", side: "output", block: "experts" } },
    { divergence: { side: "input", block: "mixedStreams" } },
  ]);
});

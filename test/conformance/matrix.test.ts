// Every cell of generated/conformance.json, on the archive in dist/. A new family needs no edit here.
import { beforeAll, describe, expect, test } from "vitest";
import matrix from "../../generated/conformance.json";
import { released } from "../../generated/launcher/dispatch.ts";
import { hostPlatform } from "../../launcher/families.ts";
import { CAPABILITY_CHECKS } from "./capabilities.ts";
import { COMMANDS, WITHOUT_ENGINE } from "./commands.ts";
import { subjectOf } from "./subject.ts";

const CHECKS = { ...COMMANDS, ...CAPABILITY_CHECKS };

test("the matrix has every family, and a cell for every check", () => {
  expect(matrix.map(({ id }) => id)).toEqual(released.map(({ id }) => id));
  for (const { works, refused } of matrix) expect([...works, ...refused].sort()).toEqual(Object.keys(CHECKS).sort());
});

describe.concurrent.each(matrix.filter(({ platforms }) => platforms.includes(hostPlatform())))("$id", (row) => {
  let subject: Awaited<ReturnType<typeof subjectOf>>;
  beforeAll(async () => {
    subject = await subjectOf(row);
  });
  const cells = [...row.works.map((name) => [name, "works"]), ...row.refused.map((name) => [name, "is refused"])];
  test.sequential.for(cells)("%s %s", async ([name, outcome]) => {
    const starts = await subject.watching(() => CHECKS[name](subject, outcome === "works"));
    expect(starts > 0).toBe(!WITHOUT_ENGINE.includes(name));
  });
});

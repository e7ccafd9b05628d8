import { expect, test } from "vitest";
import { Steering } from "../../gateway/text/steering.ts";

test("what is forced runs up to the fork of the branches, then along one, and then into its grammar", () => {
  const grammar = { mask: () => undefined, forced: () => [20, 21], accept() {}, dispose() {} };
  const gate = { close: "!", stops: [], textOf: (id: number) => (id === 9 ? "!" : "a") };
  const steering = new Steering([{ ids: [1, 2, 3, 4], grammar }, { ids: [1, 2, 5] }], 32, gate);
  const spans = [8, 9, 1, 2, 3, 4].map((id) => {
    steering.accept(id);
    return steering.forced();
  });
  expect(spans).toEqual([[], [1, 2], [2], [], [4], [20, 21]]);
  steering.dispose();
  expect(steering.forced()).toEqual([]);
});

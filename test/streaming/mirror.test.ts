import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { partialPath, planMirror } from "../../launcher/mirror/plan.ts";
import { stageMirror } from "../../launcher/mirror/stage.ts";
import { verifyMirror } from "../../launcher/mirror/verify.ts";
import { engineId, parseUsage } from "../../launcher/streaming/usage-file.ts";
import { RandomBytes } from "../../launcher/synth/random.ts";
import { open } from "../engine/encoded.ts";
import { copyOf, readTensors, WEIGHTS, writeTensors } from "../support/checkpoints.ts";
import { coli, json, refusal, scratchFolder } from "../support/commands.ts";
import { host, makeModel } from "../support/engines.ts";

const scratch = scratchFolder();
const { folder } = await makeModel(scratch, join(host.oracles, "olmoe/plain"));
// Shard N has expert N of each layer.
const tensors = readTensors(join(folder, WEIGHTS));
const shardName = (expert: unknown) => `${expert ?? "dense"}.safetensors`;
const home = ({ name }) => shardName(/experts\.(\d+)/.exec(name)?.[1]);
for (const name of new Set(tensors.map(home)))
  writeTensors(
    join(folder, name),
    tensors.filter((tensor) => home(tensor) === name),
  );
rmSync(join(folder, WEIGHTS));
writeFileSync(join(folder, ".coli_usage"), "0 1 10\n0 5 40\n1 2 30\n1 5 20\n");
const model = open(folder);
const SIZE = statSync(join(folder, shardName(0))).size;
const LEARNING = { COLI_USAGE: "" };
const newFolder = () => mkdtempSync(join(scratch, "mirror-"));
const shardsIn = (path: string) =>
  readdirSync(path)
    .filter((name) => !name.startsWith("."))
    .sort();
const plan = (mirror: string, room = {}) =>
  planMirror(model, mirror, undefined, { budget: undefined, reserve: 0, ...room }, "whole");
const chosen = ({ shards }, wanted: string) => shards.filter(({ action }) => action === wanted).map(({ name }) => name);

function flipLastByte(path: string) {
  const bytes = readFileSync(path);
  bytes[bytes.length - 1] ^= 1;
  writeFileSync(path, bytes);
}

describe.concurrent("coli mirror", () => {
  it("plans, stages and verifies the most-used shards, from wherever they are", async () => {
    const [source, dir, mirror] = [copyOf(folder), newFolder(), join(scratch, "new/drivé 2")];
    renameSync(join(source, shardName(2)), join(dir, shardName(2)));
    const before = readdirSync(source);
    const command = (action: string, ...flags: unknown[]) =>
      coli(["mirror", action, "--model", source, "--source-dir", dir, "--mirror", mirror, ...flags], { env: LEARNING });
    const room = ["--budget-gib", (2.5 * SIZE) / 2 ** 30, "--reserve-gib", 0];

    const planned = await json(command("plan", ...room, "--json"));
    expect(chosen(planned, "copy")).toEqual([5, 2].map(shardName));
    expect(planned).toMatchObject({ copy_bytes: 2 * SIZE, share: expect.closeTo(0.9) });
    expect(planned.shards.at(-1).name).toBe("dense.safetensors");
    expect(existsSync(mirror)).toBe(false);

    expect((await command("stage", ...room)).stdout).toContain("has 2 of 9 shards");
    expect(shardsIn(mirror)).toEqual([2, 5].map(shardName));
    expect(readdirSync(source)).toEqual(before);
    expect(await json(command("verify", "--json"))).toMatchObject({ passed: true });

    flipLastByte(join(mirror, shardName(5)));
    rmSync(join(mirror, shardName(2)));
    const message = await refusal(command("verify"));
    expect(message).toContain(`5.safetensors differs at byte ${SIZE - 1}`);
    expect(message).toContain("2.safetensors was staged, but is gone");
  });

  it("ranks by what a run recorded, also where the model's own history is another family's", async () => {
    const source = copyOf(folder);
    writeFileSync(join(source, ".coli_usage"), "-2 1 5\n0 0 1000\n");
    const options = { env: { ...LEARNING, XDG_STATE_HOME: newFolder() } };
    await json(coli(["run", "--model", source, "--ids", 7, "--max-tokens", 1, "--json"], options));
    const planning = coli(["mirror", "plan", "--model", source, "--mirror", newFolder(), "--json"], options);
    const used = (await json(planning)).shards.filter(({ share }) => share > 0);
    expect((await planning).stderr).toContain("it is of another family");
    // One token: each layer's active experts, once.
    const routes = model.inventory.expertLayers.reduce((sum, { active }) => sum + active, 0);
    expect(used.length).toBeGreaterThan(1);
    for (const { share } of used) expect([1, 2]).toContain(share * routes);
  });

  it.for([
    [["stage", "--mirror", join(folder, "inside")], "is within the model's folder"],
    [["stage", "--mirror", scratch, "--reserve-gib", 1e9], "No shard fits"],
    [["plan", "--mirror", scratch, "--usage", join(folder, "config.json")], "it is not a usage history"],
    [["verify", "--mirror", scratch], "has none of the model's shards"],
  ])("refuses %j", async ([words, cause]) => {
    expect(await refusal(coli(["mirror", ...words, "--model", folder]))).toContain(cause);
  });
});

describe("staging", () => {
  it("resumes, trusting nothing that was left", () => {
    const mirror = newFolder();
    const [first, second, third] = model.shards();
    writeFileSync(partialPath(mirror, first), readFileSync(first.path).subarray(0, 999));
    writeFileSync(partialPath(mirror, second), Buffer.alloc(SIZE + 5, 7));
    writeFileSync(partialPath(mirror, third), readFileSync(third.path));
    stageMirror(plan(mirror));
    expect(new Set(verifyMirror(model.shards(), mirror).map(({ status }) => status))).toEqual(new Set(["same"]));
    expect(readdirSync(mirror).filter((name) => name.startsWith("."))).toEqual([".coli_mirror.json"]);
    expect(plan(mirror).copy_bytes).toBe(0);
  });

  it("repairs its own copies, and leaves the user's files alone", () => {
    const mirror = newFolder();
    writeFileSync(join(mirror, shardName(0)), "mine");
    stageMirror(plan(mirror, { budget: 2 * SIZE }));
    writeFileSync(join(mirror, shardName(1)), Buffer.alloc(SIZE - 1));
    const again = plan(mirror, { budget: 2 * SIZE });
    expect(["conflict", "copy", "keep"].map((action) => chosen(again, action))).toEqual(
      [0, 1, 2].map((n) => [shardName(n)]),
    );
    stageMirror(again);
    stageMirror(plan(mirror, { budget: 0 }));
    expect(shardsIn(mirror)).toEqual([0, 1, 2].map(shardName));
    expect(readFileSync(join(mirror, shardName(0)), "utf8")).toBe("mine");
    expect(readFileSync(join(mirror, shardName(1))).equals(readFileSync(join(folder, shardName(1))))).toBe(true);
  });

  it("stops when the drive fills or refuses, with no half shard under its name", () => {
    const mirror = newFolder();
    expect(() => stageMirror({ ...plan(mirror), reserve_bytes: 1e18 })).toThrow("less than the reserve");
    const planned = plan(mirror);
    mkdirSync(partialPath(mirror, planned.shards[1]));
    expect(() => stageMirror(planned)).toThrow(/Cannot copy .*1\.safetensors.*resumes/);
    expect(shardsIn(mirror)).toEqual([shardName(0)]);
  });
});

describe("a usage history", () => {
  const shape = { layers: 3, experts: 2, engine: 77 };
  const parse = (file: string | Buffer) =>
    [...parseUsage(Buffer.from(file), shape)].map(([layer, counts]) => [layer, ...counts]);
  const table = Buffer.concat([Buffer.from("IKU1"), Buffer.from(Uint32Array.of(3, 2, 0, 4, 0, 0, 9, 0).buffer)]);
  const headed = "-1 3 2\n-2 1 77\n0 1 4\n2 0 9\n";

  it.for([headed, "\ufeff0 1 1\r\n0 1 3\r\n-7 0 1\r\n3 0 5\r\n1 2 5\r\n2 0 9\r\n# 1 1 1\r\n1 1 1", table])(
    "reads form %#",
    (file) => {
      expect(parse(file)).toEqual([
        [0, 0, 4],
        [2, 9, 0],
      ]);
    },
  );

  it.for([
    ["-1 4 2\n", "4 layers"],
    ["-2 2 77\n", "version"],
    ["-2 1 78\n", "another family"],
    [table.subarray(0, 30), "cut short"],
  ])("refuses form %#", ([file, cause]) => expect(() => parse(file)).toThrow(cause));

  it("knows Colibrì's engines by their names", () => {
    expect(["glm_moe_dsa", "olmoe"].map(engineId)).toEqual([3815245270, 3841822045]);
  });

  it("survives damage", () => {
    for (const [round, word] of new RandomBytes(3, "damage").words(2000).entries()) {
      const file = Buffer.from(round % 2 ? table : headed);
      file[word % file.length] = word >>> 8;
      try {
        for (const row of parse(file.subarray(0, file.length - ((word >>> 16) % 3) * ((word >>> 20) % 14))))
          expect(row.length === 3 && row[0] < 3 && row.every((value) => value >= 0)).toBe(true);
      } catch (error) {
        expect(error.message).toMatch(/^its? /);
      }
    }
  });
});

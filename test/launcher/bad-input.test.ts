import { rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import { SHARDS, sharded, type Tensor, withConfig, withTensors } from "../support/checkpoints.ts";
import { coli, refusal, scratchFolder } from "../support/commands.ts";
import { host, makeModel } from "../support/engines.ts";

const scratch = scratchFolder();
const { folder } = await makeModel(scratch, join(host.oracles, "olmoe/plain"));
const NORM = "model.norm.weight";

function withShard(damage: (path: string) => void, index = true): string {
  const copy = sharded(folder, { index });
  damage(join(copy, SHARDS[1]));
  return copy;
}

function withNorm(change: (norm: Tensor) => Tensor[]): string {
  return withTensors(folder, (tensors) =>
    tensors.flatMap((tensor) => (tensor.name === NORM ? change(tensor) : tensor)),
  );
}

/** The one line that a refused run prints. */
async function message(model: string, flags: unknown[] = ["--ids", "1,2"], status = 1): Promise<string> {
  const result = coli(["run", "--model", model, ...flags]);
  const stderr = await refusal(result, status);
  expect(stderr).toMatch(/^.+\n$/);
  expect((await result).stdout).toBe("");
  return stderr;
}

const LFS_POINTER = `version https://git-lfs.github.com/spec/v1\noid sha256:${"0".repeat(64)}\nsize 4997744872\n`;

const CHECKPOINTS: Record<string, [() => string, RegExp]> = {
  "a missing shard": [() => withShard(rmSync), /00002-of-00003.safetensors is missing/],
  "a missing shard and no index": [() => withShard(rmSync, false), /Tensor \S+ is missing.*shard/],
  "a shard one byte short": [
    () => withShard((path) => truncateSync(path, statSync(path).size - 1)),
    /00002-of-00003.safetensors is truncated/,
  ],
  "a shard cut in its header": [() => withShard((path) => truncateSync(path, 99)), /00002\S+ is truncated/],
  "a Git LFS pointer": [() => withShard((path) => writeFileSync(path, LFS_POINTER)), /00002.*git lfs pull/],
  "a wrong shape": [() => withNorm((norm) => [{ ...norm, shape: [2, 32] }]), /model.norm.weight .*\[2, 32\].*\[64\]/],
  "a tensor that nothing reads": [() => withNorm((norm) => [norm, { ...norm, name: "extra.bias" }]), /extra.bias/],
  "weights that are not numbers": [() => withNorm((norm) => [{ ...norm, data: norm.data.fill(255) }]), /not finite/],
  "an unimplemented config value": [() => withConfig(folder, { hidden_act: "tanh" }), /config.json: hidden_act/],
  "a config value of the wrong type": [() => withConfig(folder, { hidden_size: "64" }), /config.json: hidden_size/],
};

it("synth says what to cut in a model that no disk holds", async () => {
  const set = [`vocab_size=${2 ** 24}`, `hidden_size=${2 ** 24}`, "head_dim=16"];
  await expect(makeModel(scratch, join(host.oracles, "llama/plain"), { set })).rejects.toThrow(
    /--set; its largest tensor is model.embed_tokens.weight \[16777216, 16777216\]/,
  );
});

describe.concurrent("one clear message", () => {
  it.for(Object.entries(CHECKPOINTS))("for %s", async ([, [make, expected]]) => {
    expect(await message(make())).toMatch(expected);
  });

  it("for a config that nests too deep, from a plan as from an engine", async () => {
    const nested = (depth: number) => withConfig(folder, { x: JSON.parse("[".repeat(depth) + "]".repeat(depth)) });
    expect(await refusal(coli(["plan", "--model", nested(64)]))).toMatch(/config.json .*limit of 64/);
    expect((await coli(["run", "--model", nested(63), "--ids", "1", "--max-tokens", 1])).status).toBe(0);
  });

  it("for an unknown model_type, with the known ones", async () => {
    const text = await message(withConfig(folder, { model_type: "olmoe_next" }));
    expect(text).toContain('"olmoe_next"');
    for (const type of families.flatMap(({ modelTypes }) => modelTypes))
      expect(text.split("Known:")[1]).toContain(type);
  });

  it.for([
    ["a token id out of range", ["--ids", "1,256"], /256 is out of range.*255/],
    ["a prompt past the context", ["--ids", "1,2,3,4,5", "--ctx", 4], /5 tokens.*context of 4.*--ctx/],
    ["a context past the model's", ["--ids", "1", "--ctx", 513], /513.*512/],
    ["text without a tokenizer", ["hello"], /tokenizer.json/],
  ] as const)("for %s", async ([, flags, expected]) => {
    expect(await message(folder, [...flags])).toMatch(expected);
  });

  it.for([
    ["no prompt", [], /PROMPT or --ids/],
    ["ids that are not numbers", ["--ids", "1,x"], /--ids.*"x"/],
    ["a bad value", ["--ids", "1", "--threads", "0"], /--threads/],
    ["an unknown flag", ["--ids", "1", "--frobnicate"], /--frobnicate/],
  ] as const)("and status 2 for %s", async ([, flags, expected]) => {
    expect(await message(folder, [...flags], 2)).toMatch(expected);
  });
});

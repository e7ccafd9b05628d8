// The package as npm installs it into an empty project.
import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { hostPlatform } from "../../launcher/families.ts";
import { execute, json, ROOT, refusal, scratchFolder } from "../support/commands.ts";
import { useOwnBlock } from "../support/own-block.ts";
import { commitAll, inProject, installedProject, mustRun } from "../support/project.ts";
import { put, read, remove, replace, treeOf } from "../support/workspace.ts";

const SLOW = 1_200_000;
const scratch = scratchFolder();
const RUN = ["--ids", "1,2,3", "--max-tokens", 4, "--temp", 0, "--ignore-eos", "--exact", "--json"];

/** With a tsconfig.json of these options, or without any. */
async function typeErrors(root: string, file: string, compilerOptions?: object): Promise<string> {
  if (compilerOptions) put(root, "tsconfig.json", JSON.stringify({ compilerOptions }));
  const args = ["--noEmit", ...(compilerOptions ? [] : [file])];
  const { status, stdout } = await execute(join(ROOT, "node_modules/.bin/tsc"), args, { root });
  if (compilerOptions) remove(root, "tsconfig.json");
  expect(status === 0).toBe(stdout === "");
  return stdout;
}

describe("from the tarball", { timeout: SLOW }, () => {
  const target = hostPlatform();
  let root: string;
  let installed: Record<string, string>;
  let ids: number[];
  const run = (...args: unknown[]) => inProject(root, args);
  const model = (id: string) => join(scratch, `${id} model`);

  beforeAll(async () => {
    root = await installedProject(scratch, { from: "tarball", families: ["llama"], platform: target });
    installed = treeOf(join(root, "node_modules"));
  }, SLOW);

  test("a built-in family runs before anything was generated", async () => {
    const config = join(ROOT, "families/oracle/llama/plain/config.json");
    await json(run("coli-gen", "synth", "--config", config, "--out", model("llama"), "--json"));
    ({ ids } = await json(run("coli", "run", "--model", model("llama"), ...RUN)));
    expect(ids).toHaveLength(4);
    expect(existsSync(join(root, "generated"))).toBe(false);
  });

  test("a family with a block and a kernel of the project's own builds, verifies and runs", async () => {
    await mustRun(root, "npx", "--no", "coli-gen", "family", "add", "mine", "--from", "llama");
    useOwnBlock(root, "mine");
    await json(run("coli", "build", "--family", "mine", "--json"));
    await json(run("coli-gen", "check", "--json"));
    expect((await json(run("coli", "kernels", "shrink", "--json"))).kernels).toMatchObject([{ rows: 9 }]);
    await json(run("coli", "verify", "--family", "mine", "--json"));
    const config = "families/oracle/mine/plain/config.json";
    await json(run("coli-gen", "synth", "--config", config, "--out", model("mine"), "--json"));
    expect(await json(run("coli", "run", "--model", model("mine"), ...RUN))).toMatchObject({ family: "mine", ids });
  });

  test("a program imports the engine, with its types, and runs the project's family", async () => {
    const program = (option: string) => `import { Engine } from "coli/engine";
      const engine = await Engine.open(${JSON.stringify(model("mine"))}, { ${option}: true });
      const session = engine.session();
      for await (const id of session.generate([1, 2, 3], { maxTokens: 4, stops: [] })) console.log(id);
      session[Symbol.dispose]();
      await engine.close();`;
    put(root, "program.mjs", program("exact"));
    const { stdout, stderr } = await execute(process.execPath, ["program.mjs"], { root });
    expect(stdout, stderr).toBe(`${ids.join("\n")}\n`);
    put(root, "right.mts", program("exact"));
    put(root, "wrong.mts", program("exactly"));
    const errors = await typeErrors(root, "", { module: "nodenext", strict: true });
    for (const name of ["program.mjs", "right.mts", "wrong.mts"]) remove(root, name);
    expect(errors).toMatch(/^wrong\.mts.*exactly.*\n$/);
  });

  test("an edit to the project's kernel reaches its engine", async () => {
    replace(root, "native/kernels/own/shrink.c", "/= by", "*= by");
    expect(await refusal(run("coli", "verify", "--family", "mine"))).toContain("oracle cases failed");
    replace(root, "native/kernels/own/shrink.c", "*= by", "/= by");
  });

  test.each([
    ["nodenext", { module: "nodenext", strict: true }],
    ["node16", { module: "node16", strict: true }],
    ["bundler", { module: "esnext", moduleResolution: "bundler", strict: true }],
    ["no tsconfig", undefined],
  ])("with %s, tsc passes the project and flags a misspelt option", async (_, options) => {
    expect(await typeErrors(root, "families/mine.ts", options)).toBe("");
    put(root, "families/wrong.ts", read(root, "families/mine.ts").replace("kvHeads:", "kvHaeds:"));
    const errors = await typeErrors(root, "families/wrong.ts", options);
    remove(root, "families/wrong.ts");
    expect(errors).toMatch(/^families\/wrong\.ts.*kvHaeds/);
  });

  test("a snapshot has the project's version and terms, and runs both kinds of family", async () => {
    put(root, ".gitignore", "node_modules\n");
    await commitAll(root, "feat: add a family");
    await json(run("coli", "release", "--snapshot", "--target", target, "--json"));
    const name = `coli-1.0.0-snapshot-${target}`;
    await mustRun(scratch, "tar", "-xzf", join(root, "dist", `${name}.tar.gz`));
    const archive = join(scratch, name);
    for (const family of ["mine", "llama"]) {
      const ran = execute(join(archive, "bin/coli"), ["run", "--model", model(family), ...RUN], { root: scratch });
      expect(await json(ran)).toMatchObject({ family, ids });
    }
    expect(read(archive, "LICENSE")).toMatch(/declares: ISC[\s\S]*MIT License/);
    expect(read(archive, "sbom.cdx.json")).not.toContain("pkg:npm/engines");
    expect(await mustRun(root, "git", "status", "--porcelain")).toBe("");
  });

  test("a release takes its version from the project's commits, and tags them", async () => {
    const origin = join(scratch, "origin.git");
    await mustRun(root, "git", "tag", "v3.1.0");
    put(root, "README.md", "Engines\n");
    await commitAll(root, "feat: say what this is");
    await mustRun(root, "git", "clone", "--quiet", "--bare", ".", origin);
    await mustRun(root, "git", "remote", "add", "origin", origin);
    expect(await json(run("coli", "release", "--json"))).toMatchObject({ version: "3.2.0", published: true });
    expect(existsSync(join(root, "dist", `coli-3.2.0-${target}.tar.gz`))).toBe(true);
    expect(await mustRun(origin, "git", "tag")).toBe("v3.1.0\nv3.2.0\n");
  });

  test("nothing was written into node_modules", () => {
    expect(treeOf(join(root, "node_modules"))).toEqual(installed);
  });
});

test("from a git URL, every built-in family is there, with the types", { timeout: SLOW }, async () => {
  const root = await installedProject(scratch, { from: "git" });
  const installed = treeOf(join(root, "node_modules/coli"));
  mkdirSync(join(root, "notes"));
  const run = (...args: unknown[]) => inProject(root, [...args, "--json"], { folder: "notes" });
  await json(run("coli-gen", "family", "add", "mine", "--from", "kimi-k3"));
  await json(run("coli-gen", "check"));
  expect(await json(run("coli", "plan", "--model", "../families/oracle/mine/plain"))).toMatchObject({ family: "mine" });
  const outside = execute(join(root, "node_modules/.bin/coli-gen"), ["family", "list", "--json"], { root: scratch });
  expect((await json(outside)).at(-1).id).toBe("mine");
  expect(await typeErrors(root, "", { module: "nodenext", strict: true })).toBe("");
  expect(treeOf(join(root, "node_modules/coli"))).toEqual(installed);
  // npm leaves some names out of a package, whatever its `files` say.
  const { outputs } = JSON.parse(read(ROOT, "generated/manifest.json"));
  expect(Object.keys(installed)).toEqual(
    expect.arrayContaining(Object.keys(outputs).filter((path) => path.startsWith("generated/"))),
  );
});

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { mediaLibraries } from "../../release/contents/bundle.ts";
import { bundledPackages } from "../../release/contents/packages.ts";
import { PROCESSORS, prepare, recorded } from "../media/recorded.ts";
import { execute, ROOT, scratchFolder } from "../support/commands.ts";

const scratch = scratchFolder();

test("every format decodes minified in one file with no node_modules, and the codecs' licences come along", async () => {
  const files = ["rgb.png", "420.jpg", "lossy.webp", "pcm_16.wav"];
  const jobs = files.map((name) => ({ name, processor: PROCESSORS[name.endsWith("wav") ? "mel-levels" : "tiles"] }));
  const contents = `import { prepareMedia } from "./launcher/media/prepare.ts";
    const bytesOf = require("node:fs").readFileSync;
    Promise.all(${JSON.stringify(jobs)}.map((job) => prepareMedia({ ...job, bytes: bytesOf(job.name) }, job, ".", 99)))
      .then((items) => items.forEach(({ values }) => console.log(String(values))));`;
  const { outputFiles, metafile } = await build({
    ...{ bundle: true, minify: true, write: false, metafile: true, platform: "node", target: "node20" },
    absWorkingDir: ROOT,
    stdin: { contents, resolveDir: ROOT },
    plugins: [mediaLibraries],
  });
  writeFileSync(join(scratch, "one.cjs"), outputFiles?.[0]?.text ?? "");
  for (const name of files) writeFileSync(join(scratch, name), recorded(name));
  const items = await Promise.all(jobs.map(({ name, processor }) => prepare(recorded(name), processor)));
  expect(await execute(process.execPath, ["one.cjs"], { root: scratch })).toEqual({
    status: 0,
    stdout: items.map(({ values }) => `${values}\n`).join(""),
    stderr: "",
  });
  const { packages } = bundledPackages(ROOT, metafile as never);
  expect(packages.map(({ name }) => name)).toEqual(
    expect.arrayContaining(["@audio/decode-wav", "@jsquash/jpeg", "@jsquash/png", "@jsquash/webp"]),
  );
  expect(packages.find(({ name }) => name === "@jsquash/jpeg")?.notice).toContain("Independent JPEG Group");
});

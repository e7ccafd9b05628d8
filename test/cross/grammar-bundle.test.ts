import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { grammarLibrary } from "../../release/contents/bundle.ts";
import { bundledPackages } from "../../release/contents/packages.ts";
import { execute, ROOT, scratchFolder } from "../support/commands.ts";

const scratch = scratchFolder();

test("structured output works minified in one file with no node_modules, and lets the process end", async () => {
  const contents = `import { openGrammars } from "./gateway/grammar/open.ts";
    const tokens = { vocabularySize: 3, tokenBytes: (id) => Uint8Array.of(97 + id), isControl: () => false };
    openGrammars(tokens, 3, [2]).constrain({ type: "gbnf", grammar: 'root ::= "b"' })
      .then((constraint) => constraint.mask()).then((mask) => console.log(String(mask)));`;
  const { outputFiles, metafile } = await build({
    ...{ bundle: true, minify: true, write: false, metafile: true, platform: "node", target: "node20" },
    absWorkingDir: ROOT,
    stdin: { contents, resolveDir: ROOT },
    plugins: [grammarLibrary],
  });
  writeFileSync(join(scratch, "one.cjs"), outputFiles?.[0]?.text ?? "");
  expect(await execute(process.execPath, ["one.cjs"], { root: scratch })).toEqual({
    status: 0,
    stdout: "2\n",
    stderr: "",
  });
  const { notice } = bundledPackages(ROOT, metafile as never).packages.find(({ name }) => /xgrammar/.test(name)) ?? {};
  expect(notice).toMatch(/XGrammar Contributors.*Apache License.*END OF TERMS AND CONDITIONS\n\nFor picojson/s);
});

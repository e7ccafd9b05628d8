// An entry point, bundled as `coli` is, that runs release/publish with a quick pipeline: MODE ROOT OUT [FROM].
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Refusal } from "../../launcher/errors.ts";
import { log, printJson } from "../../launcher/output.ts";
import { createProgram, runProgram } from "../../launcher/program.ts";
import { buildCandidate, nextRelease, publishRelease } from "../../release/publish/index.ts";

const pipeline = {
  async planRelease(_root, { version, out }) {
    if (process.env.FAULT === "drift") throw new Refusal("the drift check failed");
    return { out, archives: [{ file: `coli-${version}-a.tar.gz` }, { file: `coli-${version}-b.zip` }] };
  },
  async runRelease(root, { out, archives }) {
    log("compiling");
    const names = [...archives.map(({ file }) => file), "SHA256SUMS.txt", "release-report.json"];
    for (const name of names) writeFileSync(join(out, name), `${name} from ${process.pid}`);
    writeFileSync(join(out, "SHA256SUMS.txt"), archives.map(({ file }) => `0  ${file}\n`).join(""));
    writeFileSync(join(out, "release-report.json"), JSON.stringify({ archives }));
    if (process.env.FAULT === "smoke") throw new Refusal("an archive fails its smoke test");
    if (process.env.FAULT === "commit")
      execFileSync("git", ["commit", "--allow-empty", "-m", "docs: late"], { cwd: root });
    return { files: names.map((name) => join(out, name)) };
  },
};

export function main() {
  // For a hook of the remote that interrupts the release.
  process.env.DRIVER_PID = String(process.pid);
  const modes = { next: nextRelease, candidate: buildCandidate, publish: publishRelease };
  return runProgram(
    createProgram("coli", "", "0")
      .arguments("<mode> <root> <out> [from]")
      .action(async (mode, root, out, from) => printJson(await modes[mode](root, { pipeline, out, from }))),
  );
}

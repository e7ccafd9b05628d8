// The matrix's columns for commands. "Drift" marks a mistake that hand-kept lists of families invite.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { BACKENDS } from "../../launcher/backends/table.ts";
import { SETTINGS } from "../../launcher/settings.ts";
import { withConfig } from "../support/checkpoints.ts";
import { json, ROOT, refusal, coli as workspaceColi } from "../support/commands.ts";
import { ARCHIVE, PROMPT, TOKENS } from "./subject.ts";

const read = (...path: string[]) => readFileSync(join(...path), "utf8");
const hasExperts = ({ works }) => works.includes("stream-experts");

/** These start no engine of the archive. */
export const WITHOUT_ENGINE = ["detection", "build", "archive"];

export const COMMANDS = {
  // Drift: a substring captures another model, or an unknown one runs as a default.
  async detection({ row, folder, coli }) {
    const info = (type) =>
      coli(["plan", "--model", withConfig(folder, { model_type: type }), "--json"], { env: { COLI_RUNNER: "false" } });
    expect((await json(info(` ${JSON.parse(read(folder, "config.json")).model_type.toUpperCase()}`))).family).toBe(
      row.id,
    );
    expect(await refusal(info(`${row.model_types[0]}_2`))).toContain("unknown model_type");
  },

  // Drift: a family is missing from the build table or the CI matrix.
  async build({ row, folder, greedy }) {
    expect((await workspaceColi(["build", "--family", row.id])).stdout.trim()).toMatch(new RegExp(`/${row.binary}$`));
    const built = await json(workspaceColi(["run", "--model", folder, "--ids", PROMPT, "--ngen", TOKENS, "--json"]));
    expect(built.ids).toEqual(greedy.ids);
    expect(read(ROOT, ".github/workflows/checks.yml")).toContain(`- "${row.id}"`);
  },

  // Drift: it is missing from the release.
  async archive({ row, engine }) {
    const lists = JSON.parse(read(ROOT, "generated/release/engines.json"));
    expect(Object.keys(lists).filter((platform) => lists[platform].some(({ id }) => id === row.id))).toEqual(
      row.platforms,
    );
    expect(read(ARCHIVE, "manifest.json")).toContain(`libexec/${row.binary}`);
    expect(existsSync(engine)).toBe(true);
  },

  // Drift: the planner reports no state or no experts; an engine ignores its context or its threads.
  async plan({ row, coli, run, greedy }) {
    const plan = await json(coli(["plan", "--ctx", 80, "--json"], { env: { COLI_RUNNER: "false" } }));
    const { stats } = await json(run(["--ctx", 80, "--threads", 3]));
    expect(stats).toMatchObject({ threads: 3, state_bytes: plan.state_bytes, tiers: { ram: plan.experts } });
    expect([plan.state_bytes > 0, plan.experts > 0]).toEqual([true, hasExperts(row)]);
    expect(stats.state_bytes).toBeLessThan(greedy.stats.state_bytes);
    expect(stats.peak_rss_bytes).toBeLessThanOrEqual(plan.ram_bytes);
  },

  // Drift: the launcher asks for more tokens than the context holds.
  async run({ row, run, greedy }) {
    expect(greedy.family).toBe(row.id);
    expect((await json(run(["--draft", 4]))).ids).toEqual(greedy.ids);
    const { ids } = await json(run(["--ctx", PROMPT.length + 2, "--ngen", 1000, "--ignore-eos"]));
    expect(ids).toHaveLength(2);
    expect(await refusal(run(["--ctx", 2 ** 25]))).toContain("limit");
  },

  async telemetry({ row, folder, coli }) {
    const { stdout } = await coli(["engine"], {
      env: { SNAP: folder, SERVE: "1", SERVE_BATCH: "1" },
      input: "SUBMIT 1 0 2 2 0 1\nHi\n",
    });
    const verbs = stdout.match(/READY|^(STAT|HWINFO|TIERS|EMAP|HITS|PROF|DONE)\b/gm);
    const expected = ["READY", "STAT", "HWINFO", "TIERS", "EMAP", "HWINFO", "TIERS", "EMAP", "HITS", "PROF", "DONE"];
    expect(verbs).toEqual(expected.filter((verb) => hasExperts(row) || !/EMAP|HITS/.test(verb)));
  },

  // Drift: a setting is accepted and ignored.
  async settings({ row, home, run }) {
    expect(await refusal(run([], { VK: "1" }))).toContain("VK");
    const offered = { topp: "0.5", pilotK: "2", repin: "5" };
    for (const name of row.refused_settings.filter((name) => name in offered)) {
      const [flag] = SETTINGS[name].flag.split(" ");
      expect(await refusal(run([flag, offered[name]]))).toContain(flag);
    }
    const usage = join(home, "usage");
    for (const saves of [false, true]) {
      await json(run([], { COLI_USAGE: usage, USAGE_SAVE: `${+saves}` }));
      expect(existsSync(usage)).toBe(saves && hasExperts(row));
    }
  },

  // Drift: a plan offers a GPU that the engine lacks. Doctor holds the engine's own table to the launcher's.
  async backends({ row, coli, run }) {
    const { ok, engine } = await json(coli(["doctor", "--json"]));
    expect(ok).toBe(true);
    for (const [name, parts] of Object.entries(engine.backends)) expect(parts).toEqual(row.backends[name]);
    for (const name of BACKENDS.filter((name) => !(name in engine.backends)).slice(0, 1)) {
      for (const command of [coli(["plan", "--backend", name]), run(["--backend", name])])
        expect(await refusal(command)).toContain(`--backend ${name} is refused`);
    }
  },

  async doctor({ row, engine, coli }) {
    const report = await json(coli(["doctor", "--deep", "--json"]));
    expect(report).toMatchObject({ ok: true, family: row.id, engine: { executable: engine } });
  },

  // Drift: it announces one engine and runs another.
  async tune({ row, home, coli }) {
    const env = { COLI_CACHE_DIR: join(home, "tuned") };
    expect((await json(coli(["tune", "--tokens", 1, "--repeats", 1, "--json"], { env }))).family).toBe(row.id);
  },

  async chat({ coli }) {
    const { status, stdout, stderr } = await coli(["chat", "--ngen", 20, "--temp", 0, "--stats", "full"], {
      input: "Hi\nAgain\n",
    });
    expect(status, stderr).toBe(0);
    expect(stderr.match(/prompt tokens/g), stdout).toHaveLength(2);
  },

  // Drift: a stop token ends a reply in one loop and not in another.
  async serve({ folder, greedy, run, server }) {
    const stopAt = greedy.ids.findIndex((id) => id !== greedy.ids[0]);
    const stopping = withConfig(folder, { eos_token_id: greedy.ids.at(stopAt) });
    const { ids } = await json(run(["--model", stopping]));
    expect(ids.length).toBeLessThan(TOKENS);
    const { complete, chat, post } = await server("serve", ["--model", stopping]);
    expect(await complete(PROMPT)).toMatchObject({
      choices: [{ finish_reason: "stop" }],
      usage: { completion_tokens: ids.length },
    });
    expect(await chat()).toMatchObject({ status: 200, object: "chat.completion" });
    const message = await post("/v1/messages", { messages: [{ role: "user", content: "Hi" }], max_tokens: 2 });
    expect(message).toMatchObject({ status: 200, type: "message" });
    const grammar = (grammar) => complete(PROMPT, { response_format: { type: "gbnf", grammar } });
    expect((await grammar("root ::= (")).status).toBe(400);
    expect((await grammar('root ::= "yes" | "no"')).choices[0].text).toMatch(/^(yes|no)$/);
  },

  async web({ row, server }) {
    const { url, get, complete } = await server("web", ["--no-browser"]);
    expect(await (await fetch(url)).text()).toContain("<script");
    await complete(PROMPT);
    expect((await get("/experts")).rows > 0).toBe(hasExperts(row));
    expect((await get("/profile")).turns).toHaveLength(1);
  },

  // Drift: a grammar that isn't used leaves unread bytes in the pipe.
  async engine({ folder, coli }) {
    const input = "SUBMIT 1 0 2 2 9e99 1 9\nHiCANCEL 2\n\nSUBMIT 2 0 2 2 0 1\nHi\n";
    const program = join(ARCHIVE, "bin/coli-engine");
    const { stdout, status } = await coli(["0"], {
      env: { SNAP: folder, SERVE: "1", SERVE_BATCH: "1" },
      input,
      program,
    });
    expect([status, ...stdout.match(/^(ERROR|DONE) \d/gm)]).toEqual([0, "ERROR 1", "DONE 2"]);
  },

  // Drift: it leaves an engine running.
  async stop({ coli, server }) {
    const { exited } = await server();
    const { processes: before } = await json(coli(["stop", "--dry-run", "--json"]));
    expect(before.map(({ kind }) => kind)).toEqual(["server", "engine"]);
    await json(coli(["stop", "--json"]));
    await exited;
    for (const { pid } of before) expect(() => process.kill(pid, 0)).toThrow("ESRCH");
  },
};

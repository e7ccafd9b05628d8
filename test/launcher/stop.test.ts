// Every process here is started by the test, and listed in a registry of the test's own.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, it, onTestFinished, vi } from "vitest";
import { listProcesses, registerProcess, registryFolder, startTimeOf } from "../../launcher/processes.ts";
import { coli, json, scratchFolder } from "../support/commands.ts";

const scratch = scratchFolder();
let env: { XDG_STATE_HOME: string };
beforeEach(() => {
  env = { XDG_STATE_HOME: mkdtempSync(join(scratch, "state-")) };
  vi.stubEnv("XDG_STATE_HOME", env.XDG_STATE_HOME);
  return () => vi.unstubAllEnvs();
});

async function started(kind: "server" | "engine" | "chat", changes: object = {}, setUp = "") {
  const child = spawn("sh", ["-c", `${setUp} echo; exec cat`]);
  onTestFinished(() => void child.kill("SIGKILL"));
  await once(child.stdout, "data");
  const pid = child.pid as number;
  registerProcess({ kind, pid, model: "m" });
  const path = join(
    registryFolder(),
    readdirSync(registryFolder()).find((name) => name.startsWith(`${pid}-`)) as string,
  );
  writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, "utf8")), ...changes }));
  return { child, pid, path };
}

const stop = (...flags: unknown[]) => json(coli(["stop", "--json", ...flags], { env }));
const results = ({ processes }) => Object.fromEntries(processes.map(({ pid, result }) => [pid, result]));

it("ends a port's server and its engine, and then the rest, by force if need be", async () => {
  const server = await started("server", { port: 8001 });
  const engine = await started("engine", { owner: server.pid, ownerStarted: startTimeOf(server.pid) });
  const orphan = await started("engine", { owner: server.pid, ownerStarted: "an earlier process with that pid" });
  const stubborn = await started("server", { port: 8002 }, "trap '' TERM;");

  expect(results(await stop("--port", 8001))).toEqual({ [server.pid]: "stopped", [engine.pid]: "stopped" });
  expect(listProcesses({ clear: false }).running).toHaveLength(2);
  expect(results(await stop("--port", 8002, "--timeout", 0.2))).toEqual({ [stubborn.pid]: "killed" });
  expect(results(await stop())).toEqual({ [orphan.pid]: "stopped" });
  const signals = [server, engine, orphan, stubborn].map(({ child }) => child.signalCode);
  expect(signals).toEqual(["SIGTERM", "SIGTERM", "SIGTERM", "SIGKILL"]);
  expect(readdirSync(registryFolder())).toEqual([]);
});

it("never signals a pid that was used again, and clears stale entries unless it is a dry run", async () => {
  const reused = await started("server", { started: "earlier" });
  const ended = await started("chat");
  const live = await started("chat");
  ended.child.kill();
  await once(ended.child, "exit");
  writeFileSync(join(registryFolder(), "damaged.json"), "{");

  const dry = await stop("--dry-run");
  expect([results(dry), dry.stale]).toEqual([{ [live.pid]: "would stop" }, 3]);
  expect(readdirSync(registryFolder())).toHaveLength(4);
  expect(results(await stop())).toEqual({ [live.pid]: "stopped" });
  expect(readdirSync(registryFolder())).toEqual([]);
  expect(startTimeOf(reused.pid)).toBeDefined();
});

it("a registry that can't be written stops nothing", () => {
  writeFileSync(join(env.XDG_STATE_HOME, "coli"), "");
  const write = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  registerProcess({ kind: "chat", pid: process.pid, model: "m" })();
  expect(write.mock.calls.join("")).toContain("`coli stop` won't know this chat");
  write.mockRestore();
});

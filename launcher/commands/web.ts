import { spawn } from "node:child_process";
import { type Command, Option } from "commander";
import type { Atlas } from "../../gateway/dashboard/atlas.ts";
import type { ServeOptions } from "../../gateway/http/options.ts";
import { Refusal } from "../errors.ts";
import type { Host } from "../host.ts";
import { log } from "../output.ts";
import { serveUntilStopped, withServeOptions } from "./serve.ts";

interface WebOptions extends ServeOptions {
  readonly browser: boolean;
  readonly ui: boolean;
  readonly uiPort?: string;
  readonly atlas?: boolean;
}

const OPENERS: Partial<Record<NodeJS.Platform, string>> = { darwin: "open", win32: "explorer" };

function openBrowser(bound: string): void {
  // Browsers refuse the address that stands for all interfaces.
  const url = bound.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:");
  const opener = OPENERS[process.platform] ?? "xdg-open";
  // Detached, so that Ctrl-C ends the server and not the browser.
  spawn(opener, [url], { detached: true, stdio: "ignore" })
    .on("error", () => log(`Cannot start ${opener}. Open ${url} in a browser.`))
    .unref();
}

async function measureOnce(atlas: Atlas): Promise<void> {
  if (atlas.view) return log(`The atlas is already measured, in ${atlas.file.path}. The page can measure it again.`);
  log(`Measuring the atlas on ${atlas.status.total} prompts, while no request needs the model.`);
  await atlas.measure();
  if (atlas.view && !atlas.status.problem) log(`Saved the atlas in ${atlas.file.path}.`);
}

async function web(host: Host, options: WebOptions): Promise<void> {
  if (options.uiPort !== undefined)
    throw new Refusal(
      "--ui-port is Colibrì's setting for a dashboard on a port of its own, which is not implemented. Use --port: it serves both.",
    );
  if (!options.ui) return serveUntilStopped(host, options);
  const [files, { addDashboard }] = await Promise.all([host.dashboard(), import("../../gateway/dashboard/routes.ts")]);
  let atlas: Atlas | undefined;
  await serveUntilStopped(
    host,
    options,
    (app, context) => {
      atlas = addDashboard(app, context, { ...options, files });
      if (options.atlas && !atlas)
        throw new Refusal(`--atlas is refused: ${context.modelId} has no experts. Leave it out.`);
    },
    ({ url }) => {
      if (options.browser) openBrowser(url);
      if (options.atlas && atlas) void measureOnce(atlas);
    },
  );
}

export function addWeb(program: Command, host: Host): void {
  withServeOptions(program.command("web").description("serve a model, with a dashboard in the browser"))
    .option("--no-browser", "don't open the dashboard")
    .option("--atlas", "measure which topics each expert serves, unless that was saved before")
    .addOption(new Option("--no-ui", "serve only the API, as `coli serve` does").conflicts("atlas"))
    .addOption(new Option("--ui-port <N>").hideHelp())
    .action((options: WebOptions) => web(host, options));
}

// `coli web` in Chromium, on real engines. SCREENSHOTS names a folder for pictures of each test's end.
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, chromium, type Page } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { which } from "zx";
import { coli, refusal, scratchFolder } from "../support/commands.ts";
import { craftModel, ENDLESS } from "../support/crafted-model.ts";
import { startGateway } from "../support/gateway.ts";
import { mediaCase, mediaChatModel, png } from "../support/media-model.ts";

const scratch = scratchFolder();
const env = { COLI_CACHE_DIR: join(scratch, "cache"), XDG_STATE_HOME: join(scratch, "state") };
const MARKUP = '<img src="x" onerror="window.ran = 1">';
const SAYS = [
  "Let me see.",
  "</think>",
  `Some **bold** text, ${MARKUP}, `,
  "[bad](javascript:window.ran=1), [good](http://127.0.0.1/good) and ![a cat](http://127.0.0.1/cat.png).\n\n",
  "<script>window.ran = 1</script>\n\n",
  "```js\nif (a < b && c) go();\n```\n\n1. one\n2. two\n\n| a | b |\n|---|--:|\n| `<b>` | 2 |",
];

/** It only ends a hang. */
const PATIENCE_MS = 120_000;

const servers: { stop(): Promise<unknown> }[] = [];
let browser: Browser;

beforeAll(async () => {
  browser = await chromium.launch({
    executablePath: await which("chromium"),
    args: ["--disable-background-networking"],
  });
});
afterAll(async () => {
  await browser?.close();
  await Promise.all(servers.map((server) => server.stop()));
});

async function web(model: string, ...flags: string[]): Promise<string> {
  const server = await startGateway(model, ["--no-browser", ...flags], { command: "web", env });
  servers.push(server);
  return server.url;
}

/** The test fails on anything in the console, and on any request that leaves the server. */
async function open(url: string, prepare?: () => void): Promise<Page> {
  const page = await browser.newPage({ viewport: { width: 1360, height: 860 } });
  page.setDefaultTimeout(PATIENCE_MS);
  const problems: string[] = [];
  page.on("console", (message) => problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("request", (request) => request.url().startsWith(`${url}/`) || problems.push(request.url()));
  onTestFinished(async ({ task }) => {
    const folder = process.env.SCREENSHOTS;
    if (folder) await page.screenshot({ path: join(folder, `${task.name.slice(0, 12)}.png`), fullPage: true });
    await page.close();
    expect(problems).toEqual([]);
  });
  if (prepare) await page.addInitScript(prepare);
  await page.goto(url);
  return page;
}

async function say(page: Page, text: string): Promise<void> {
  await page.getByLabel("Message").fill(text);
  await page.keyboard.press("Enter");
}

const button = (page: Page, name: string | RegExp) => page.getByRole("button", { name });

/** The colour in the middle of each of these cells. */
function coloursAt(page: Page, [rows, cols]: number[], cells: number[]): Promise<string[]> {
  return page.locator("canvas").evaluate(
    (canvas, { rows, cols, cells }) => {
      const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d", { willReadFrequently: true });
      copy.drawImage(canvas, 0, 0);
      return cells.map((cell) => {
        const [x, y] = [
          (((cell % cols) + 0.5) * canvas.width) / cols,
          ((Math.floor(cell / cols) + 0.5) * canvas.height) / rows,
        ];
        return copy.getImageData(x, y, 1, 1).data.join();
      });
    },
    { rows, cols, cells },
  );
}

const eventually = <Value>(read: () => Promise<Value>) => expect.poll(read, { timeout: PATIENCE_MS });

let small: Promise<string> | undefined;
function smallServer(): Promise<string> {
  small ??= craftModel(scratch, { experts: 8, says: SAYS }).then((model) => web(model));
  return small;
}

test("chat shows Markdown as elements, and all markup as text", async () => {
  const page = await open(await smallServer());
  await say(page, MARKUP);
  await page.getByText(/^\d+ tokens/).waitFor();
  const log = page.getByRole("log");
  expect(await log.locator(".question").textContent()).toBe(MARKUP);
  const answer = await log.locator(".markdown").textContent();
  for (const text of [MARKUP, "[bad](javascript:window.ran=1)", "<script>window.ran = 1</script>"])
    expect(answer).toContain(text);
  expect(await log.locator("img, script, b").count()).toBe(0);
  expect(await page.evaluate("window.ran")).toBeUndefined();
  expect(await log.locator("a").allTextContents()).toEqual(["good", "Image: a cat"]);
  expect(await log.locator("strong, pre, li, td").allTextContents()).toEqual([
    "bold",
    "if (a < b && c) go();",
    "one",
    "two",
    "<b>",
    "2",
  ]);
  expect(await page.getByText("Let me see.").isVisible()).toBe(false);
  await log.locator("summary").press("Enter");
  expect(await page.getByText("Let me see.").isVisible()).toBe(true);

  await button(page, "Settings").click();
  await page.getByLabel("Max tokens").fill("5");
  await page.getByLabel("System prompt").fill("Be brief.");
  const request = page.waitForRequest(/completions/);
  await say(page, ENDLESS);
  expect((await request).postDataJSON().messages.map(({ role }) => role)).toEqual([
    "system",
    "user",
    "assistant",
    "user",
  ]);
  await page.getByText("Reached the token limit · 5 tokens").waitFor();
  expect(await log.locator(".markdown").last().textContent()).toBe("xxxxx");
  await eventually(() => page.locator(".turns li").count()).toBe(2);
});

test("the atlas tells apart the topics of a model that routes by token", async () => {
  const page = await open(await smallServer());
  await button(page, "Measure topics").click();
  await button(page, "Measure again").waitFor();
  const found = ["Code 2", "Mathematics 2", "Law 0", "Languages 2", "General 2", "Too little evidence 8"];
  expect(await page.locator(".topics button").allTextContents()).toEqual(expect.arrayContaining(found));

  await page.locator("canvas").focus();
  for (const topic of ["Languages", "Code", "Mathematics", "too little evidence"]) {
    await page.keyboard.press("ArrowRight");
    await eventually(() => page.locator(".details").textContent()).toContain(` · ${topic}`);
  }
  const colours = () => coloursAt(page, [2, 8], [1, 2, 3, 7]);
  await eventually(async () => new Set(await colours()).size).toBe(4);
  const [, , , blank] = await colours();
  await button(page, "Code").click();
  await eventually(async () => (await colours()).map((colour) => colour === blank)).toEqual([true, false, true, true]);
  await page.emulateMedia({ colorScheme: "dark" });
  await eventually(async () => (await colours())[3]).not.toBe(blank);
});

test("20,000 experts take few nodes and few calls a frame, and flash until the answer is stopped", async () => {
  const url = await web(await craftModel(scratch, { layers: 40, experts: 512 }), "--ctx", "32768", "--kv-slots", "1");
  const page = await open(url, () => {
    const drawn = { most: 0, calls: 0, frames: 0 };
    Object.assign(window, { drawn });
    for (const { prototype } of [CanvasRenderingContext2D, Path2D]) {
      for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(prototype))) {
        if (typeof value !== "function" || name === "constructor") continue;
        prototype[name] = function (...args) {
          drawn.calls++;
          return value.apply(this, args);
        };
      }
    }
    (function count() {
      Object.assign(drawn, {
        most: Math.max(drawn.most, drawn.calls),
        frames: drawn.frames + Math.sign(drawn.calls),
        calls: 0,
      });
      requestAnimationFrame(count);
    })();
  });
  await page.getByText("40 × 512").waitFor();
  const isFlashing = async () => new Set(await coloursAt(page, [40, 512], [0, 300])).size > 1;
  await page.waitForFunction("drawn.frames > 0");
  expect(await isFlashing()).toBe(false);
  await say(page, ENDLESS);
  await eventually(isFlashing).toBe(true);
  await page.getByText("Decoding now").waitFor();
  await eventually(() => page.evaluate("drawn.frames")).toBeGreaterThan(10);
  await button(page, "Stop").click();
  await page.getByText("Stopped").waitFor();
  const health = async () => (await fetch(`${url}/health`)).json();
  await eventually(health).toMatchObject({ scheduler: { active: 0, cancelled: 1 } });
  expect(await page.evaluate("drawn.most")).toBeLessThan(100);
  expect(await page.locator("*").count()).toBeLessThan(250);

  const { width, height } = await page.locator("canvas").boundingBox();
  await page.locator("canvas").hover({ position: { x: width / 2, y: height - 2 } });
  await page.getByText(/^Layer 39, expert 25[56] · in RAM · never used/).waitFor();
  await button(page, "New conversation").click();
  await eventually(() => page.locator("article").count()).toBe(0);
});

test("a dense model behind a key, on a phone", async () => {
  const model = await craftModel(scratch, { family: "llama", says: ["Hello."] });
  const page = await open(await web(model, "--api-key", "secret"));
  await page.setViewportSize({ width: 360, height: 700 });
  for (const key of ["wrong", "secret"]) {
    await page.getByLabel("API key").fill(key);
    await page.keyboard.press("Enter");
    await page.getByText(key === "wrong" ? "refused that key" : "This model is dense").waitFor();
  }
  await say(page, "Hi");
  await page.getByText("Feed-forward").waitFor();
  await eventually(() => page.getByRole("log").textContent()).toContain("Hello.");
  expect(await page.locator("canvas").count()).toBe(0);
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(360);

  const refused = (...flags: string[]) =>
    refusal(coli(["web", "--model", model, "--port", 0, "--no-browser", ...flags], { env }));
  expect(await refused("--atlas")).toContain("has no experts");
  expect(await refused("--ui-port", "8790")).toMatch(/--ui-port .* Use --port/);
});

test("it hands its address to the system's opener, and --atlas measures at the start", async () => {
  const bin = mkdtempSync(join(scratch, "bin-"));
  for (const name of ["xdg-open", "open"])
    writeFileSync(join(bin, name), '#!/bin/sh\necho "$1" > "$OPENED"\n', { mode: 0o755 });
  const more = { PATH: bin + delimiter + process.env.PATH, OPENED: join(bin, "opened") };
  const model = await craftModel(scratch, { experts: 8 });
  const server = await startGateway(model, ["--atlas", "--ctx", 8], { command: "web", env: { ...env, ...more } });
  servers.push(server);
  await eventually(async () => server.stderr()).toContain("Saved the atlas in");
  await eventually(async () => readFileSync(more.OPENED, "utf8")).toBe(`${server.url}\n`);
  // The context cuts each of the 40 prompts to 6 tokens, whose first is not counted.
  expect((await server.get("/dashboard/atlas")).tokens).toBe(200);
});

test("files are picked, pasted or dropped, and go with the message", async () => {
  const page = await open(await web((await mediaChatModel(scratch, "inkling")).folder, "--max-tokens", "12"));
  const { files } = mediaCase("inkling");
  await button(page, "Attach").waitFor();
  await page.locator("input[type=file]").setInputFiles(files.map(({ path }) => path));
  await button(page, "Remove wide.png").click();
  const give = (kind: string, name: string, type: string) =>
    page.getByLabel("Message").evaluate(
      (box, [kind, name, type, bytes]) => {
        const data = new DataTransfer();
        data.items.add(new File([new Uint8Array(bytes)], name, { type }));
        const init = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
        box.dispatchEvent(kind === "paste" ? new ClipboardEvent(kind, init) : new DragEvent(kind, init));
      },
      [kind, name, type, [...png(30, 24)]],
    );
  await give("paste", "pasted.png", "image/png");
  await button(page, "Remove pasted.png").waitFor();
  const sent = page.waitForRequest(/chat\/completions/);
  await say(page, "What are these?");
  const types = (await sent).postDataJSON().messages[0].content.map(({ type }) => type);
  expect(types.sort()).toEqual(["image_url", "input_audio", "text"]);
  await page.getByText(/\d+ tokens · /).waitFor();
  expect(
    await page
      .getByRole("log")
      .getByAltText("pasted.png")
      .evaluate((image) => image.naturalWidth),
  ).toBe(30);

  await give("drop", "dropped.png", "image/png");
  await button(page, "Remove dropped.png").waitFor();
  await give("drop", "notes.pdf", "application/pdf");
  expect(await page.getByRole("alert").textContent()).toMatch(/^notes.pdf is not attached/);
});

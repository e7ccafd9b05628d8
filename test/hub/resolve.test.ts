import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { Refusal } from "../../launcher/errors.ts";
import { cacheFolder } from "../../launcher/hub/environment.ts";
import { resolveModel } from "../../launcher/hub/resolve.ts";
import { COMMIT, gitId, ID, type MockHub, sha256, startHub } from "./mock-hub.ts";

const FIRST = "model-00001-of-00002.safetensors";
const SECOND = "model-00002-of-00002.safetensors";
const INDEX = "model.safetensors.index.json";
const WEIGHTS = "0123456789".repeat(1000);
const MODEL: Record<string, string> = {
  "config.json": "{}",
  "generation_config.json": '{"eos_token_id":1}',
  "tokenizer.json": '{"model":{}}',
  "chat_template.jinja": "",
  "processor_config.json": '{"image_processor":{}}',
  "preprocessor_config.json": '{"patch_size":16}',
  [INDEX]: JSON.stringify({ weight_map: { a: FIRST, b: SECOND, c: SECOND } }),
  [FIRST]: "first",
  [SECOND]: WEIGHTS,
};

let home: string;
const repo = (...parts: string[]): string => join(home, "hub", "models--acme--tiny", ...parts);
const snapshot = (...parts: string[]): string => repo("snapshots", COMMIT, ...parts);
const without = (...names: string[]) =>
  Object.fromEntries(Object.entries(MODEL).filter(([name]) => !names.includes(name)));

function write(path: string, text: string): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}

function seedCache(files: Record<string, string>): void {
  write(repo("refs", "main"), COMMIT);
  for (const [name, text] of Object.entries(files)) write(snapshot(name), text);
}

function contentsOf(folder: string): Record<string, string> {
  return Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), "utf8")]));
}

async function serve(files = MODEL): Promise<MockHub> {
  const hub = await startHub(files);
  vi.stubEnv("HF_ENDPOINT", `${hub.url}/`);
  return hub;
}

async function refusalOf(model = ID): Promise<string> {
  const error = await resolveModel(model, "all").catch((thrown: unknown) => thrown);
  expect(error).toBeInstanceOf(Refusal);
  return (error as Refusal).message;
}

beforeEach(async () => {
  home = mkdtempSync(join(tmpdir(), "coli hub é "));
  for (const name of Object.keys(process.env)) {
    if (/^(HF|HUGGING_?FACE|TRANSFORMERS)_/.test(name)) vi.stubEnv(name, undefined);
  }
  vi.stubEnv("HF_HOME", home);
  vi.spyOn(process.stderr, "write").mockReturnValue(true);
  await serve({});
});

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
  rmSync(home, { recursive: true });
});

describe("paths", () => {
  test("a folder, or a link to one, is itself", async () => {
    mkdirSync(join(home, "model"));
    symlinkSync(join(home, "model"), join(home, "link"), "junction");
    for (const name of ["model", "link"]) expect(await resolveModel(join(home, name), "all")).toBe(join(home, name));
  });

  test("a file is refused, with its folder", async () => {
    write(join(home, "config.json"), "{}");
    expect(await refusalOf(join(home, "config.json"))).toContain(`Did you mean ${home}?`);
  });

  test.each(["", "./absent", "../absent", "/absent/model", "a/b/c", "absent", "a b/c"])(
    "%j is no id",
    async (model) => {
      expect(await refusalOf(model)).toMatch(/There is no folder/);
    },
  );

  test("the cache variables have Python's precedence", () => {
    vi.stubEnv("XDG_CACHE_HOME", join(home, "xdg"));
    expect(cacheFolder()).toBe(join(home, "hub"));
    vi.stubEnv("HF_HOME", "");
    expect(cacheFolder()).toBe(join(home, "xdg", "huggingface", "hub"));
    vi.stubEnv("HF_HUB_CACHE", join(home, "own"));
    expect(cacheFolder()).toBe(join(home, "own"));
  });
});

describe("downloads", () => {
  test("take only what is needed, into the standard layout", async () => {
    await serve({ ...MODEL, "consolidated.safetensors": "x", "model.gguf": "x", "onnx/model.safetensors": "x" });
    expect(await resolveModel(ID, "all")).toBe(snapshot());
    expect(contentsOf(snapshot())).toEqual(MODEL);
    expect(contentsOf(repo("refs"))).toEqual({ main: COMMIT });
    expect(process.stderr.write).toHaveBeenCalledWith(expect.stringContaining("acme/tiny: 100%"));
    if (process.platform === "win32") return;
    expect(contentsOf(repo("blobs"))).toMatchObject({ [sha256(WEIGHTS)]: WEIGHTS, [gitId("{}")]: "{}" });
  });

  test("a plan takes config.json alone, which does not pass for the model", async () => {
    await serve();
    expect(contentsOf(await resolveModel(ID, "config"))).toEqual({ "config.json": "{}" });
    expect(contentsOf(await resolveModel(ID, "all"))).toEqual(MODEL);
  });

  test.each([
    ["shards", MODEL],
    ["one file and no tokenizer", { "config.json": "{}", "model.safetensors": "w" }],
    ["weights without an index", { "config.json": "{}", "a.safetensors": "a", "b.safetensors": "b" }],
  ])("of %s need no network the second time", async (_, files) => {
    const hub = await serve(files);
    await resolveModel(ID, "all");
    hub.requests = [];
    expect(contentsOf(await resolveModel(ID, "all"))).toEqual(files);
    expect(hub.requests).toEqual([]);
  });

  test("an interrupted one is not complete, and resumes", async () => {
    const hub = await serve();
    hub.intercept = ({ url, headers }, response) => {
      if (!url?.endsWith(SECOND)) return false;
      response.writeHead(200).write(headers.range ? "" : WEIGHTS.slice(0, 1234));
      setTimeout(() => response.destroy(), 200);
      return true;
    };
    expect(await refusalOf()).toMatch(/00002.*broke off/);
    vi.stubEnv("HF_HUB_OFFLINE", "1");
    expect(await refusalOf()).toMatch(/only partly in the cache/);
    vi.stubEnv("HF_HUB_OFFLINE", "0");
    hub.intercept = undefined;
    expect(contentsOf(await resolveModel(ID, "all"))).toEqual(MODEL);
    expect(hub.requests.at(-1)?.headers.range).toBe("bytes=1234-9999");
  });

  test("start again where the server ignores ranges", async () => {
    write(repo("blobs", `${sha256(WEIGHTS)}.coli.incomplete`), "0123");
    (await serve()).intercept = ({ url }, response) => Boolean(url?.endsWith(SECOND) && response.end(WEIGHTS));
    expect(contentsOf(await resolveModel(ID, "all"))).toEqual(MODEL);
  });

  test("wrong bytes never enter the snapshot", async () => {
    (await serve()).intercept = ({ url }, response) => Boolean(url?.endsWith(FIRST) && response.end("wrong"));
    expect(await refusalOf()).toMatch(/00001.*checksum/);
    expect(readdirSync(snapshot())).not.toContain(FIRST);
  });

  test("two at once fetch each file once", async () => {
    const hub = await serve();
    await Promise.all([resolveModel(ID, "all"), resolveModel(ID, "all")]);
    expect(contentsOf(snapshot())).toEqual(MODEL);
    expect(hub.requests.filter(({ url }) => url?.endsWith(SECOND))).toHaveLength(1);
  });

  test("replace a deleted blob", async () => {
    await serve();
    await resolveModel(ID, "all");
    rmSync(repo("blobs"), { recursive: true });
    expect(contentsOf(await resolveModel(ID, "all"))).toEqual(MODEL);
  });

  test("send HF_TOKEN, or else the saved token, to the hub alone", async () => {
    const storage = await startHub(MODEL);
    const hub = await serve();
    hub.intercept = ({ url }, response) =>
      Boolean(url?.includes("/resolve/") && response.writeHead(302, { Location: storage.url + url }).end());
    const tokens = ({ requests }: MockHub) => [...new Set(requests.map(({ headers }) => headers.authorization))];
    write(join(home, "token"), "saved\n");
    await resolveModel(ID, "config");
    vi.stubEnv("HF_TOKEN", "given");
    await resolveModel(ID, "all");
    expect(tokens(hub)).toEqual(["Bearer saved", "Bearer given"]);
    expect(tokens(storage)).toEqual([undefined]);
  });
});

describe("tokenizers in other forms", () => {
  const ranks = { "tiktoken.model": "ranks" };
  const pair = { "vocab.json": "{}", "merges.txt": "a b" };
  const bare = without("tokenizer.json");

  test.each([
    [{ ...MODEL, ...ranks, ...pair }, MODEL],
    [
      { ...bare, ...ranks, ...pair },
      { ...bare, ...ranks },
    ],
    [
      { ...bare, ...pair },
      { ...bare, ...pair },
    ],
    [bare, bare],
  ])("only the preferred one is downloaded, once", async (published, wanted) => {
    const hub = await serve(published);
    expect(contentsOf(await resolveModel(ID, "all"))).toEqual(wanted);
    const requests = hub.requests.length;
    await resolveModel(ID, "all");
    expect(hub.requests).toHaveLength(requests);
  });

  test("are looked for when tokenizer.json is known to be absent", async () => {
    await serve({ ...bare, ...ranks });
    seedCache(bare);
    write(repo(".no_exist", COMMIT, "tokenizer.json"), "");
    expect(contentsOf(await resolveModel(ID, "all"))).toEqual({ ...bare, ...ranks });
  });
});

describe("a cache that another tool filled", () => {
  test("is used without the network", async () => {
    const hub = await serve();
    seedCache(MODEL);
    expect(await resolveModel(ID, "all")).toBe(snapshot());
    expect(hub.requests).toEqual([]);
  });

  test.each([[[SECOND]], [[INDEX, SECOND]], [["tokenizer.json"]]])("is completed when it lacks %j", async (names) => {
    const hub = await serve();
    seedCache(without(...names));
    expect(contentsOf(await resolveModel(ID, "all"))).toEqual(MODEL);
    expect(hub.requests.filter(({ url }) => url?.includes("/resolve/"))).toHaveLength(names.length);
  });

  test("is checked against Python's saved listing", async () => {
    await serve();
    seedCache(without("generation_config.json"));
    write(repo("trees", `${COMMIT}.json`), JSON.stringify({ format_version: 1, files: MODEL }));
    expect(contentsOf(await resolveModel(ID, "all"))).toEqual(MODEL);
  });

  test("runs without a tokenizer when the hub is away, but not without a shard", async () => {
    (await serve()).close();
    seedCache(without("tokenizer.json"));
    expect(await resolveModel(ID, "all")).toBe(snapshot());
    for (const name of [INDEX, SECOND]) rmSync(snapshot(name));
    expect(await refusalOf()).toMatch(/Cannot reach.*ECONNREFUSED/);
  });
});

describe("refusals", () => {
  test("not found", async () => {
    expect(await refusalOf("acme/absent")).toMatch(/acme\/absent .*not found.*HF_TOKEN/);
  });

  test("gated", async () => {
    (await serve()).intercept = ({ url }, response) =>
      Boolean(url?.includes("/resolve/") && response.writeHead(403, { "X-Error-Code": "GatedRepo" }).end());
    expect(await refusalOf()).toMatch(/gated\. Accept its terms/);
  });

  test("offline", async () => {
    const hub = await serve();
    vi.stubEnv("HF_HUB_OFFLINE", "TRUE");
    expect(await refusalOf()).toMatch(/not in the cache.*Unset HF_HUB_OFFLINE/);
    expect(hub.requests).toEqual([]);
  });

  test("an endpoint that is no hub", async () => {
    (await serve()).intercept = (_, response) => Boolean(response.end("<html>"));
    expect(await refusalOf()).toMatch(/no valid file list/);
    vi.stubEnv("HF_ENDPOINT", "mirror");
    expect(await refusalOf()).toMatch(/HF_ENDPOINT is "mirror"/);
  });

  test.each([
    [/no safetensors/, { "config.json": "{}", "pytorch_model.bin": "x" }],
    [/no config\.json/, without("config.json")],
    [/no model-00002/, without(SECOND)],
    [/index\.json is not JSON/, { ...MODEL, [INDEX]: "{" }],
  ])("%s", async (message, files) => {
    await serve(files);
    expect(await refusalOf()).toMatch(message);
  });

  test("too little disk", async () => {
    (await serve()).listedSize = 1e15;
    expect(await refusalOf()).toMatch(/needs .* TB more.*HF_HOME/);
  });

  test("a cache that cannot be written", async () => {
    await serve();
    write(join(home, "hub"), "");
    expect(await refusalOf()).toMatch(/Cannot write to/);
  });
});

describe("a family's companions", () => {
  const COMPANIONS = { meta: "meta.json", overrides: "better" };
  const FOLDER = { "index.json": '{"complete":true}', "layer 0.safetensors": "newer" };
  const WITH_BOTH = {
    ...MODEL,
    "meta.json": '{"a":1}',
    ...Object.fromEntries(Object.entries(FOLDER).map(([name, text]) => [`better/${name}`, text])),
    "better/notes.md": "unread",
    "other/model.safetensors": "unread",
  };

  test("a plan gets the file, and a run the folder too", async () => {
    await serve(WITH_BOTH);
    expect(contentsOf(await resolveModel(ID, "config", COMPANIONS))).toEqual({
      "config.json": "{}",
      "meta.json": '{"a":1}',
    });
    await resolveModel(ID, "all", COMPANIONS);
    expect(readdirSync(snapshot()).sort()).toEqual([...Object.keys(MODEL), "better", "meta.json"].sort());
    expect(contentsOf(snapshot("better"))).toEqual(FOLDER);
  });

  test("they are added to a copy that was cached without them", async () => {
    seedCache(MODEL);
    await serve(WITH_BOTH);
    await resolveModel(ID, "all", COMPANIONS);
    expect(contentsOf(snapshot("better"))).toEqual(FOLDER);
  });

  test.each([MODEL, WITH_BOTH])("the Hub is asked only once, whether or not it has them", async (files) => {
    const hub = await serve(files);
    await resolveModel(ID, "all", COMPANIONS);
    hub.requests.length = 0;
    for (const need of ["config", "all"] as const) await resolveModel(ID, need, COMPANIONS);
    expect(hub.requests).toEqual([]);
  });
});

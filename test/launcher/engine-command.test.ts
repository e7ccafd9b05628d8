// `coli engine`, as Colibrì's gateway drives it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { PassThrough, Readable } from "node:stream";
import { buffer, text } from "node:stream/consumers";
import { setImmediate as nextTurn } from "node:timers/promises";
import fc from "fast-check";
import { afterAll, describe, expect, it, vi } from "vitest";
import { startEngine } from "../../launcher/engine/client.ts";
import { receive } from "../../launcher/engine/text/codec.ts";
import { RecordReply } from "../../launcher/engine/text/records.ts";
import { serveText } from "../../launcher/engine/text/server.ts";
import { planModel } from "../../launcher/model/plan.ts";
import { loadTokenizer } from "../../launcher/text/tokenizer.ts";
import { execute, ROOT, scratchFolder } from "../support/commands.ts";
import { host, makeModel } from "../support/engines.ts";
import { BOS, byteLevel, bytesOf } from "../text/checkpoints.ts";

const scratch = scratchFolder();
const EXECUTABLE = join(ROOT, "bin/coli-engine.js");
const NUMBER = String.raw`-?\d+\.\d{6}`;
const SCORES = String.raw`${NUMBER} \d+( \d+ ${NUMBER})*`;
/** Any other line is fatal to that gateway. */
const KNOWN = new RegExp(
  `^(${[
    String.raw`ACCEPT \S+ \d+`,
    String.raw`ECHO \S+ \d+ (0 nan 0|\d+ ${SCORES})`,
    String.raw`DATA \S+ \d+( ${SCORES})?`,
    String.raw`TOOL \S+ \d+`,
    String.raw`DONE \S+ STAT \d+ \d+\.\d{3} \d+\.\d \d+\.\d\d \d+ [01]`,
    String.raw`ERROR \S+ [A-Z_]+( [^]*)?`,
    String.raw`HWINFO \d+ [\d.]+ [\d.]+ 0 0.0 .*\|`,
    String.raw`TIERS \d+ \d+ \d+ [\d.]+ [\d.]+`,
    String.raw`(EMAP|HITS) \d+ \d+ [0-9a-f]+`,
    "HITL ([0-9a-f]{4})+",
    String.raw`PROF( [\d.]+){9}`,
  ].join("|")})$`,
);

function framesIn(output: Buffer) {
  const all = output.toString("latin1");
  const greeting = all.split("\n", 2);
  expect(greeting).toEqual(["\x01\x01READY\x01\x01", expect.stringMatching(/^STAT 0 0.0 0.0 [\d.]+ 0 0$/)]);
  const frames = [];
  for (let at = greeting.join("\n").length + 1; at < all.length; ) {
    const line = all.slice(at, all.indexOf("\n", at));
    expect(line).toMatch(KNOWN);
    const fields = line.split(" ");
    at += line.length + 1;
    const size = /^(DATA|ECHO|TOOL) /.test(line) ? Number(fields[2]) : -1;
    frames.push({ line, fields, payload: output.subarray(at, at + Math.max(size, 0)) });
    at += size + 1;
    expect(all[at - 1]).toBe("\n");
  }
  return frames;
}

type Frames = ReturnType<typeof framesIn>;
const of = (frames: Frames, id: string, ...verbs: string[]) =>
  frames.filter(({ fields }) => fields[1] === id && verbs.includes(fields[0]));
const linesOf = (frames: Frames, id: string, ...verbs: string[]) => of(frames, id, ...verbs).map(({ line }) => line);
const textOf = (frames: Frames, id: string, verb = "DATA") =>
  Buffer.concat(of(frames, id, verb).map(({ payload }) => payload));
const submit = (id: string, prompt: string, rest = "4 0 1", slot = 0, extension = "") =>
  `SUBMIT ${id} ${slot} ${Buffer.byteLength(prompt)} ${rest}\n${prompt}${extension}\n`;

async function open(id: string, section: string, vocabulary: number, files: Record<string, string>) {
  const checkpoint = await makeModel(scratch, join(host.oracles, id, "plain"), {
    set: [`${section}vocab_size=${vocabulary}`, `${section}max_position_embeddings=1024`],
  });
  for (const [name, content] of Object.entries(files)) writeFileSync(join(checkpoint.folder, name), content);
  const settings = { ctx: 1024, threads: 1, kvSlots: 2 };
  const client = await startEngine(host, checkpoint, planModel(checkpoint, settings, true), settings);
  afterAll(() => client.close());
  const codec = loadTokenizer(checkpoint.folder, checkpoint.family);
  const model = { client, checkpoint, codec, context: 1024, slots: 2, stops: [], ceiling: 1000, pins: 4 };

  /** Each batch is sent once the one before has a last frame. */
  async function exchange(...batches: (string | Buffer)[]): Promise<Frames> {
    const input = new PassThrough();
    const written: Buffer[] = [];
    const sendNext = () =>
      batches.length > 1 ? input.write(batches.shift()) : batches.length && input.end(batches.shift());
    sendNext();
    await serveText(model, input, (bytes) => {
      written.push(bytes);
      if (/^(DONE|ERROR) /.test(bytes.toString())) sendNext();
    });
    return framesIn(Buffer.concat(written));
  }

  async function greedy(prompt: number[], maxTokens = 4): Promise<Buffer> {
    return Buffer.concat((await client.generate({ prompt, maxTokens })).ids.map(codec.tokenBytes));
  }
  return { ...model, exchange, greedy };
}

const plain = await open("olmoe", "", 262, { "tokenizer.json": JSON.stringify(byteLevel()) });
const markers = ["<|open|>", "<|close|>", "<|sep|>", "<|end_of_msg|>"];
const recurrent = await open("kimi-k3", "text_config.", 260, {
  "tiktoken.model": Array.from({ length: 256 }, (_, byte) => `${Buffer.of(byte).toString("base64")} ${byte}`).join(
    "\n",
  ),
  "tokenizer_config.json": JSON.stringify({
    added_tokens_decoder: Object.fromEntries(markers.map((content, i) => [256 + i, { content }])),
  }),
});

describe("the executable", () => {
  const launched = {
    SERVE: "1",
    SERVE_BATCH: "1",
    KV_SLOTS: "2",
    NGEN: "3",
    COLI_ENGINE: EXECUTABLE,
    OMP_NUM_THREADS: "1",
  };

  it("takes that launcher's variables, and finishes its turns at the input's end", async () => {
    const passedAlong = {
      K3_MAXT: "16",
      Q36_MAXT: "4",
      V4_MTP_GB: "0.45",
      CHAT: "1",
      COLI_TEMP: "0.7",
      COLI_CUDA: "0",
    };
    const env = { PATH: process.env.PATH, CC: process.env.CC, COLI_USAGE: "off", ...launched, ...passedAlong };
    for (const name of ["COLI_SANITIZE", "COLI_WERROR", "COLI_TARGET", "COLI_RUNNER"]) env[name] = process.env[name];
    const child = spawn(EXECUTABLE, ["1"], { cwd: ROOT, env: { ...env, SNAP: recurrent.checkpoint.folder } });
    child.stdin.end(submit("1", "Say hi", "16 0 1", 1) + submit("2", "x".repeat(16)));
    const [stdout, stderr, [status]] = await Promise.all([
      buffer(child.stdout),
      text(child.stderr),
      once(child, "close"),
    ]);
    expect(status, stderr).toBe(0);
    expect(stderr).not.toMatch(/no effect/);
    const frames = framesIn(stdout);
    expect(textOf(frames, "1")).toEqual(await recurrent.greedy(bytesOf("Say hi"), 3));
    expect(linesOf(frames, "2", "ACCEPT", "ERROR")).toEqual(["ERROR 2 CONTEXT_EXCEEDED 16 16"]);
    expect(frames.slice(-6).map(({ fields }) => fields[0])).toEqual([
      "HWINFO",
      "TIERS",
      "EMAP",
      "HITS",
      "PROF",
      "DONE",
    ]);
    expect(frames.at(-1)?.line).toMatch(/^DONE 1 STAT 3 .* 6 1$/);
  });

  it.for([
    [{ RAM_GB: "0.001" }, /^LOAD_FAIL kind=nomem .*--ram.*\n$/],
    [{ COLI_CUDA: "1" }, /^LOAD_FAIL kind=unsupported COLI_CUDA=1 .*\n$/],
  ] as const)("says why it can't load with %o", async ([env, line]) => {
    const result = await execute(EXECUTABLE, [0], { env: { ...launched, SNAP: plain.checkpoint.folder, ...env } });
    expect(result).toMatchObject({ status: 1, stdout: expect.stringMatching(line) });
  });
});

describe("a turn", () => {
  it("reads special tokens in its text, or ids, in either dialect and past a grammar", async () => {
    const ids = [BOS, ...bytesOf("é!")];
    const grammar = 'root ::= "a"\nSTOP bait\n';
    const frames = await plain.exchange(
      submit("a", "<s>é!", "4 0 1 logprobs=2"),
      submit("b", ids.join(" "), "4 0 1 0 ids=1 logprobs=2"),
      submit("c", "<s>é!", `4 1e-05 1 ${grammar.length} 3`, 1, grammar),
    );
    for (const id of "abc") {
      expect(linesOf(frames, id, "ACCEPT", "ERROR")).toEqual([`ACCEPT ${id} 4`]);
      expect(textOf(frames, id)).toEqual(await plain.greedy(ids));
    }
    expect(textOf(frames, "b", "ECHO").toString()).toBe("<s>é!");
    expect(of(frames, "b", "ECHO", "DATA").map(({ fields }) => fields.length)).toEqual([6, 10, 10, 10, 9, 9, 9, 9]);
  });

  it("ends with STOP or CANCEL, and keeps its slot and id until then", async () => {
    const long = (id: string, slot: number) => submit(id, "go", "1000 0 1", slot);
    // The engine sleeps until every frame has been passed on, or it could finish a turn first.
    process.kill(plain.client.pid as number, "SIGSTOP");
    const answered = plain.exchange(
      `${long("a", 0)}${long("b", 1)}${long("c", 0)}${long("a", 1)}STOP a\r\nCANCEL b\nSTOP d\n`,
    );
    await nextTurn();
    process.kill(plain.client.pid as number, "SIGCONT");
    const frames = await answered;
    expect(["a", "b", "c", "d"].flatMap((id) => linesOf(frames, id, "DONE", "ERROR"))).toEqual([
      "ERROR a DUPLICATE_ID",
      expect.stringMatching(/^DONE a STAT \d{1,3} .* 2 0$/),
      "ERROR b CANCELLED",
      "ERROR c SLOT_BUSY",
      "ERROR d NOT_FOUND",
    ]);
  });

  it.for([plain, recurrent])("scores from a pin's end as it does from the start (%#)", async ({ exchange, client }) => {
    const started = vi.spyOn(client, "start");
    const score = (id: string, prompt: string, keys = "") => submit(id, prompt, `0 0 1 logprobs=1${keys}`);
    const frames = await exchange(
      score("all", "Answer: no"),
      score("pin", "Answer:", " pin=1"),
      score("yes", "Answer: yes"),
      score("no", "Answer: no"),
    );
    const echoes = (id: string) => of(frames, id, "ECHO").map(({ fields }) => fields.slice(2).join(" "));
    expect(echoes("all")).toHaveLength(10);
    expect([...echoes("pin"), ...echoes("no")]).toEqual(echoes("all"));
    const last = await started.mock.results.at(-1)?.value.done;
    expect(last.reused).toBe("Answer".length);
    expect(frames.at(-1)?.line).toMatch(/^DONE no STAT 0 0.000 .* 10 0$/);
  });

  it.for([
    ["an image", `IMAGE x 11 1 1\n9\nSTOP bait\n${submit("x", "hi")}`, /BAD_IMAGE/],
    ["a decision", "DECIDE x 0 11\n9\nSTOP bait\n", /BAD_REQUEST DECIDE/],
    ["audio", submit("x", "hi", "4 0 1 3", 0, "\x01\n\x0f"), /BAD_REQUEST .*takes no audio/],
    ["an unknown key", submit("x", "\nSTOP bait", "4 0 1 seed=1"), /BAD_REQUEST .*seed/],
    ["a repeated key", submit("x", "hi", "4 0 1 pin=1 pin=1"), /BAD_REQUEST .*pin/],
    ["too many logprobs", submit("x", "hi", "4 0 1 logprobs=33"), /BAD_REQUEST .*logprobs/],
    ["no tokens", submit("x", "hi", "0 0 1"), /BAD_REQUEST .*max_tokens/],
    ["a NUL", submit("x", "h\0i"), /BAD_REQUEST .*NUL/],
    ["an id out of range", submit("x", "1 262", "4 0 1 ids=1"), /BAD_REQUEST Token ids/],
    ["no prompt", submit("x", ""), /EMPTY_PROMPT/],
    ["a payload past its length", "SUBMIT x 0 1 4 0 1\nhi\n", /BAD_FRAME/],
  ] as const)("with %s is refused once, and the next is served", async ([, frame, error]) => {
    const frames = await plain.exchange(frame + submit("y", "hi"));
    expect(frames.filter(({ line }) => /^(ERROR|DONE|ACCEPT x)/.test(line)).map(({ line }) => line)).toEqual([
      expect.stringMatching(`^ERROR x ${error.source}`),
      expect.stringMatching(/^DONE y STAT 4 /),
    ]);
  });
});

describe("chat records", () => {
  it("go through the family's template", async () => {
    const tools = [{ type: "function", function: { name: "f" } }];
    const declared = `# Tools\n\`\`\`json\n${JSON.stringify(tools)}\n\`\`\``;
    const records = `K3CHAT1\nY 12 ${declared.length}\ntool-declare${declared}M user 9\né<|sep|>B 0 0 2 1\nokF 1 2\nfV 1 6 1\nanumber1V 1 6 1\nbstring1O 1 1 2\nf42G 0\n`;
    const call = { function: { name: "f", arguments: { a: 1, b: "1" } } };
    const messages = [
      { role: "user", content: "é<|sep|>" },
      { role: "assistant", content: "ok", tool_calls: [call] },
      { role: "tool", content: "42" },
    ];
    const frames = await recurrent.exchange(
      submit("a", records, "0 0 1 logprobs=1"),
      submit("b", "K3CHAT1\nM user 9\nhi"),
      submit("c", "K3CHAT1\nM user 2\nhiG 1\n"),
    );
    const prompt = recurrent.codec.encodeChat(messages, { tools, thinking: false });
    expect(of(frames, "a", "ECHO").map(({ payload }) => [...payload])).toEqual(
      prompt.map((id) => [...recurrent.codec.tokenBytes(id)]),
    );
    expect(linesOf(frames, "b", "ERROR")).toEqual([expect.stringMatching(/BAD_REQUEST The chat records end too soon/)]);
    expect(of(frames, "c", "TOOL", "DATA")[0]?.line).toBe("TOOL c 0");
  });

  it("get a reply without markers, and its calls apart", () => {
    const sent = { DATA: "", TOOL: "" };
    const reply = new RecordReply(recurrent.checkpoint.family.replies ?? {}, (channel, bytes) => {
      sent[channel] += bytes;
    });
    const calls = '<|open|>tools<|sep|><|open|>call tool="f" index="1"<|sep|><|close|>call<|sep|><|close|>tools<|sep|>';
    const written = `hm<|close|>think<|sep|><|open|>response<|sep|>LOOKALIKE<|close|>response<|sep|>${calls}<|close|>message<|sep|>`;
    for (const piece of written.split(/(<\|\w+\|>)/).filter(Boolean))
      reply.push(Buffer.from(piece.replace("LOOKALIKE", "<|open|>tools<|sep|>")), markers.includes(piece));
    reply.end();
    expect(sent).toEqual({ DATA: "hm</think><|open|>tools<|sep|>", TOOL: calls });
  });
});

describe("no frame desynchronises the stream", () => {
  const mostly = (...usual: string[]) =>
    fc.oneof(
      { weight: 9, arbitrary: fc.constantFrom(...usual) },
      fc.constantFrom("-1", "nan", "1e999", "9".repeat(20), "à", "\0", "=", "x".repeat(5000)),
    );
  const bytes = fc.oneof(
    fc.uint8Array({ maxLength: 40 }).map(Buffer.from),
    fc
      .constantFrom("hi", "1 2", "\nSTOP bait\n", "K3CHAT1\nB 1 0 0 99\nJ 1 2\nf[]", "K3CHAT1\nM user 1\naG 1\n")
      .map((each) => Buffer.from(each)),
  );
  // The lengths must come within the header's limit.
  const short = (field: string) => field.slice(0, 30);
  const frame = fc
    .tuple(
      fc.constantFrom("SUBMIT", "SUBMIT", "DECIDE", "IMAGE", "STOP", "CANCEL", "HELLO"),
      fc.constantFrom("a", "b", "à\0"),
      mostly("0", "1"),
      mostly("0", "2"),
      mostly("0", "0.5"),
      mostly("ids=1", "pin=1", "logprobs=3"),
      bytes,
      bytes,
    )
    .map(([verb, id, slot, maxTokens, temperature, key, payload, extension]) => {
      const header = {
        SUBMIT: `SUBMIT ${id} ${short(slot)} ${payload.length} ${short(maxTokens)} ${short(temperature)} 1 ${extension.length} ${key}`,
        DECIDE: `DECIDE ${id} 0 ${payload.length} ${key}`,
        IMAGE: `IMAGE ${id} ${payload.length} ${key}`,
      }[verb];
      const parts = header
        ? [`${header}\n`, payload, verb === "SUBMIT" ? extension : "", "\n"]
        : [`${verb} ${id} ${key}\n`];
      return { verb, bytes: Buffer.concat(parts.map((part) => Buffer.from(part))) };
    });
  const streams = fc.array(frame, { minLength: 5, maxLength: 20 });

  it("however it is cut into chunks", () =>
    fc.assert(
      fc.asyncProperty(streams, fc.integer({ min: 1, max: 300 }), async (frames, size) => {
        const all = Buffer.concat(frames.map((each) => each.bytes));
        const chunks = Array.from({ length: Math.ceil(all.length / size) }, (_, at) =>
          all.subarray(at * size, (at + 1) * size),
        );
        const verbs = [];
        for await (const { fields } of receive(Readable.from(chunks))) verbs.push(fields[0]);
        expect(verbs).toEqual(frames.map(({ verb }) => verb).filter((verb) => verb !== "HELLO"));
      }),
      { seed: 1, numRuns: 40 },
    ));

  it("and each accepted turn ends once", () =>
    fc.assert(
      fc.asyncProperty(streams, bytes, async (frames, tail) => {
        const answers = await recurrent.exchange(
          Buffer.concat([...frames.map((each) => each.bytes), Buffer.from("STOP last\n"), tail.subarray(0, 5)]),
        );
        const count = (pattern: RegExp) => answers.filter(({ line }) => pattern.test(line)).length;
        expect([count(/^ERROR last NOT_FOUND$/), count(/^ERROR bait/)]).toEqual([1, 0]);
        expect(count(/^DONE |^ERROR \S+ CANCELLED$/)).toBe(count(/^ACCEPT /));
      }),
      { seed: 1, numRuns: 60 },
    ));
});

import { type Command, Option } from "commander";
import { withCluster } from "../cluster/launch.ts";
import { CLUSTER_SETTINGS } from "../cluster/settings.ts";
import { type Request, withEngine } from "../engine/client.ts";
import { Refusal, UsageError } from "../errors.ts";
import type { Host } from "../host.ts";
import { readMediaFile, requireTower } from "../media/files.ts";
import { templatePart, withMarkers } from "../media/in-text.ts";
import { cells, type Modality, type Prepared } from "../media/media.ts";
import { type MediaOptions, withMediaOptions } from "../media/options.ts";
import { placeMedia, plainIds } from "../media/place.ts";
import type { Checkpoint } from "../model/checkpoint.ts";
import { planModel } from "../model/plan.ts";
import { mostTokens, placeholdersOf } from "../model/towers.ts";
import { log, printJson } from "../output.ts";
import { thinkingFromEnvironment, withSwitches } from "../settings/others.ts";
import { LOAD_SETTINGS, SAMPLING_SETTINGS, type Settings, withSettings } from "../settings.ts";
import { speedLine, trimmingLine } from "../streaming/speed-line.ts";
import { withTuning } from "../streaming/tune-profile.ts";
import { stopTokens } from "../text/generation.ts";
import type { TextCodec } from "../text/tokenizer.ts";
import { openModel } from "./open-model.ts";

export const DEFAULT_MAX_TOKENS = 1024;

interface RunOptions extends Settings, MediaOptions {
  readonly ids?: number[];
  readonly raw?: boolean;
  readonly think?: boolean;
  readonly ignoreEos?: boolean;
  readonly logits?: boolean;
  readonly json?: boolean;
}

function parseIds(text: string): number[] {
  const words = text
    .replace(/^\s*\[|\]\s*$/g, "")
    .trim()
    .split(/\s*,\s*|\s+/);
  const bad = words.find((word) => !/^-?\d+$/.test(word));
  if (bad !== undefined) throw new UsageError(`--ids must be token ids such as 1,2,3, but has ${JSON.stringify(bad)}.`);
  return words.map(Number);
}

function checkUsage(words: readonly string[], options: RunOptions): void {
  if (options.ids ? words.length > 0 : words.length === 0 && !options.media)
    throw new UsageError("Give either a PROMPT or --ids.");
  if (options.logits && !options.json) throw new UsageError("--logits are printed only with --json.");
}

function checkPrompt({ sizes }: Checkpoint, prompt: readonly number[], context: number, room: number): void {
  const bad = prompt.find((id) => id < 0 || id >= sizes.vocabulary);
  if (bad !== undefined)
    throw new Refusal(`Token id ${bad} is out of range: this model's vocabulary has ids 0 to ${sizes.vocabulary - 1}.`);
  if (prompt.length === 0) throw new Refusal("The prompt has no tokens. Give some text.");
  if (prompt.length + room <= context) return;
  const wayOut =
    prompt.length + room <= sizes.maxContext
      ? `Raise --ctx, up to ${sizes.maxContext}`
      : `The model's limit is ${sizes.maxContext}, so shorten it`;
  throw new Refusal(
    `The prompt has ${prompt.length} tokens, which leaves no room in the context of ${context}. ${wayOut}.`,
  );
}

export function sampling({
  temp,
  topK,
  topP,
  seed,
}: Settings): Pick<Request, "temperature" | "topK" | "topP" | "seed"> {
  const filters = topK !== undefined || topP !== undefined;
  const temperature = temp ?? (filters ? 1 : 0);
  if (temperature === 0 && (filters || seed !== undefined))
    log("Temperature 0 is greedy, so --top-k, --top-p and --seed change nothing.");
  return { temperature, topK, topP, seed };
}

/** Streams the reply: as text, or as ids where there is no tokenizer. */
function replyWriter(codec: TextCodec | undefined): { push(id: number): void; end(): void } {
  const stream = codec?.stream();
  let count = 0;
  return {
    push: (id) => process.stdout.write(stream ? stream.push(id) : `${count++ ? "," : ""}${id}`),
    end: () => process.stdout.write(`${stream?.end() ?? ""}\n`),
  };
}

async function prepareFiles(checkpoint: Checkpoint, { media = [], ...settings }: RunOptions): Promise<Prepared[]> {
  const items: Prepared[] = [];
  for (const { modality, path } of media) {
    const tower = requireTower(checkpoint, settings, { modality, name: path });
    const { prepareMedia } = await import("../media/prepare.ts");
    items.push(
      await prepareMedia(readMediaFile(modality, path), tower, checkpoint.folder, mostTokens(settings, modality)),
    );
  }
  return items;
}

/** With a placeholder for each item. */
function encode(
  checkpoint: Checkpoint,
  codec: TextCodec,
  text: string,
  items: readonly Prepared[],
  { raw = false, think }: RunOptions,
): number[] {
  const thinking = think ?? (raw ? undefined : thinkingFromEnvironment());
  const ids = codec.encodePrompt(text, { raw, thinking, files: items.map(templatePart) });
  const template = !raw && codec.hasChat() ? codec.chatFormat().origin : undefined;
  if (!raw && !template)
    log(
      `${checkpoint.folder} has no chat template, so the prompt is sent raw. For chat, copy chat_template.jinja there from the model's repository.`,
    );
  return withMarkers(ids, items, { checkpoint, codec, template });
}

/** The plan counts a tower that has a limit, and needs room only for the largest of these items. */
function towerLimits(items: readonly Prepared[]): Settings {
  const most = (modality: Modality): number =>
    Math.max(0, ...items.map((item) => (item.modality === modality ? cells(item.layout) : 0)));
  return items.length > 0 ? { imageTokens: most("image"), audioTokens: most("audio") } : {};
}

async function run(host: Host, words: readonly string[], options: RunOptions): Promise<void> {
  checkUsage(words, options);
  const checkpoint = await openModel(host, options.model, "all", options);
  const items = await prepareFiles(checkpoint, options);
  const codec = options.ids
    ? undefined
    : (await import("../text/tokenizer.ts")).loadTokenizer(checkpoint.folder, checkpoint.family);
  const given = codec ? encode(checkpoint, codec, words.join(" "), items, options) : (options.ids ?? []);
  const { prompt, media } = placeMedia(given, items, placeholdersOf(checkpoint));
  const promptIds = plainIds(prompt, media, placeholdersOf(checkpoint));
  const spread = await withCluster(host, checkpoint, options);
  const settings = withTuning(checkpoint, { ...spread, ...towerLimits(items) }, codec !== undefined);
  const plan = planModel(checkpoint, settings, codec !== undefined);
  const maxTokens = options.maxTokens ?? DEFAULT_MAX_TOKENS;
  checkPrompt(checkpoint, promptIds, plan.context, Math.min(maxTokens, 1));

  const stops = options.ignoreEos ? [] : stopTokens(checkpoint.folder);
  const request = { prompt, media, maxTokens, stops, logits: options.logits, ...sampling(options) };
  const writer = options.json ? undefined : replyWriter(codec);
  const reply = await withEngine(host, checkpoint, plan, { ...settings, learns: true }, (engine) =>
    engine.generate(request, writer?.push),
  );
  writer?.end();
  if (reply.limited && reply.ids.length < maxTokens)
    log(`The context of ${plan.context} tokens is full. Raise --ctx for a longer reply.`);
  if (writer && process.stderr.isTTY) log(speedLine(prompt.length, reply));
  if (options.topp || options.topk) log(trimmingLine(reply.stats));
  if (writer) return;
  const { ids, logits, stats } = reply;
  printJson({
    family: plan.family,
    prompt_ids: promptIds,
    ids,
    text: codec?.decode(ids) ?? null,
    last_logits: logits,
    stats,
  });
}

export function addRun(program: Command, host: Host): void {
  const command = program
    .command("run")
    .description("answer one prompt")
    .argument("[PROMPT...]", "text, sent through the chat template");
  withSettings(command, ["model", ...SAMPLING_SETTINGS, ...LOAD_SETTINGS, ...CLUSTER_SETTINGS])
    .addOption(
      new Option("--ids <LIST>", "token ids instead of text; needs no tokenizer")
        .argParser(parseIds)
        .conflicts(["raw", "think"]),
    )
    .option("--raw", "continue the text as it is, without the chat template");
  withMediaOptions(command, "the prompt");
  withSwitches(command, ["think", "noThink", "ignoreEos", "exact"])
    .option("--logits", "with --json, add the logits at the last prompt position")
    .option("--json", "print one JSON value")
    .action((words: string[], options: RunOptions) => run(host, words, options));
}

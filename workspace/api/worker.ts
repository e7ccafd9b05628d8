// The launcher's part of an Engine: dispatch, the plan, the build and the tokenizer. That code is synchronous, and takes
// seconds for a large model, so it has a thread of its own.
import { parentPort } from "node:worker_threads";
import { openModel } from "../../launcher/commands/open-model.ts";
import { withDerived } from "../../launcher/derived/shard.ts";
import { serveFlags } from "../../launcher/engine/client.ts";
import { messageOf, Refusal } from "../../launcher/errors.ts";
import type { FamilyEntry } from "../../launcher/family-table.ts";
import { modalitiesOf, readMediaFile, requireTower } from "../../launcher/media/files.ts";
import { templatePart, withMarkers } from "../../launcher/media/in-text.ts";
import type { Modality } from "../../launcher/media/media.ts";
import { idsOf, placeRows } from "../../launcher/media/place.ts";
import type { Checkpoint } from "../../launcher/model/checkpoint.ts";
import { type Plan, planModel } from "../../launcher/model/plan.ts";
import { mostTokens, placeholdersOf } from "../../launcher/model/towers.ts";
import { log } from "../../launcher/output.ts";
import { unknownVariables } from "../../launcher/settings/variables.ts";
import type { Settings } from "../../launcher/settings.ts";
import { withTuning } from "../../launcher/streaming/tune-profile.ts";
import { stopTokens } from "../../launcher/text/generation.ts";
import type { TextStream } from "../../launcher/text/stream.ts";
import { hasTokenizer, loadTokenizer, type TextCodec } from "../../launcher/text/tokenizer.ts";
import { addonOf, enginePath, isCurrent } from "../engines.ts";
import { findRoot } from "../find-root.ts";
import { chosenFlavour, workspaceHost } from "../host.ts";
import type { Calls, Prepared, Question, Reply, WorkerMessage } from "./assistant.ts";
import { ColiError } from "./error.ts";
import type { Item } from "./media.ts";
import type { EngineOptions } from "./options.ts";
import { settingsOf } from "./settings.ts";

const MOST_CHOSEN_SESSIONS = 4;

async function builtAddon(root: string, family: FamilyEntry): Promise<string> {
  const [flavour, addon] = [chosenFlavour(), addonOf(family)];
  if (flavour.target) throw new Refusal("COLI_TARGET: the in-process API is built for this machine only. Unset it.");
  if (process.platform === "win32")
    throw new Refusal("The in-process API does not build on Windows. Use `coli serve`.");
  if (!isCurrent(root, flavour, addon)) {
    log(`Building the ${family.id} module…`);
    await (await import("../build.ts")).buildEngines(root, [addon], flavour);
  }
  return enginePath(root, flavour, addon);
}

/** Unless the caller says how many, sessions take only memory that the model has no use for. */
function planSessions(checkpoint: Checkpoint, settings: Settings): Plan {
  const planWith = (kvSlots: number): Plan =>
    planModel(checkpoint, { ...settings, kvSlots }, hasTokenizer(checkpoint.folder));
  const least = planWith(settings.kvSlots ?? 1);
  for (let count = MOST_CHOSEN_SESSIONS; !settings.kvSlots && count > 1; count--) {
    const plan = planWith(count);
    const keepsGpu = plan.gpu?.whole_token === least.gpu?.whole_token && plan.gpu?.experts === least.gpu?.experts;
    if (plan.fits && keepsGpu && plan.cap >= least.cap && plan.chunk >= least.chunk) return plan;
  }
  return least;
}

function encodeChat(
  checkpoint: Checkpoint,
  codec: TextCodec,
  messages: readonly WorkerMessage[],
  thinking: boolean | undefined,
): number[] {
  const shown = messages.map(({ content, ...message }) => ({
    ...message,
    content:
      typeof content === "string"
        ? content
        : content.map((part) =>
            typeof part === "string" ? ({ type: "text", text: part } as const) : templatePart(part),
          ),
  }));
  const items = messages.flatMap(({ content }) => content).filter((part) => typeof part !== "string");
  const ids = codec.encodeChat(shown, { thinking });
  const marked = withMarkers(ids, items, { checkpoint, codec, template: codec.chatFormat().origin });
  return placeRows(marked, items, placeholdersOf(checkpoint), (item) => Int32Array.from(item.ids)).prompt;
}

function createCalls(): Calls {
  let checkpoint: Checkpoint;
  let settings: Settings;
  let plan: Plan;
  let loadedCodec: TextCodec | undefined;
  let dropDerived = async (): Promise<void> => {};
  const streams = new Map<number, TextStream>();

  function codec(): TextCodec {
    loadedCodec ??= loadTokenizer(checkpoint.folder, checkpoint.family);
    return loadedCodec;
  }

  /** The shard stays until `dropDerived`. */
  function derivedFlags(): Promise<readonly string[]> {
    return new Promise((resolve, reject) => {
      const dropped = withDerived(checkpoint, (flags) => {
        resolve(flags);
        return new Promise<void>((drop) => {
          dropDerived = () => {
            drop();
            return dropped;
          };
        });
      }).catch(reject);
    });
  }

  async function prepare(model: string | undefined, options: EngineOptions): Promise<Prepared> {
    const given = settingsOf(model, options);
    for (const warning of unknownVariables(process.env)) log(`Warning: ${warning}`);
    const root = findRoot();
    checkpoint = await openModel(workspaceHost(root), given.model, "all", given);
    const { folder, family, sizes } = checkpoint;
    settings = { ...withTuning(checkpoint, given, hasTokenizer(folder)), learns: true };
    plan = planSessions(checkpoint, settings);
    const stops = stopTokens(folder);
    const flags = serveFlags(checkpoint, plan, settings);
    const addon = await builtAddon(root, family);
    const facts = { family: family.id, vocabulary: sizes.vocabulary, context: plan.context, sessions: plan.slots };
    const modalities = modalitiesOf(checkpoint, settings);
    return { ...facts, modalities, stops, addon, flags: [...flags, ...(await derivedFlags())] };
  }

  /** The plan has set memory aside only for a tower whose tokens were given. Others must fit into what it has left. */
  async function media(modality: Modality, given: string | Uint8Array): Promise<Item> {
    const name = typeof given === "string" ? given : `The ${modality}`;
    const tower = requireTower(checkpoint, settings, { modality, name });
    const unplanned = settings[`${modality}Tokens`] === undefined ? plan.tower_bytes - plan.reserved_tower_bytes : 0;
    if (plan.ram_bytes + unplanned > plan.budget_bytes)
      throw new Refusal(
        `${name}: the plan has left no memory for the ${modality} tower. Open the engine with the option ${modality}Tokens.`,
      );
    const file = typeof given === "string" ? readMediaFile(modality, given) : { modality, name, bytes: given };
    const { prepareMedia } = await import("../../launcher/media/prepare.ts");
    const item = await prepareMedia(file, tower, checkpoint.folder, mostTokens(settings, modality));
    return { ...item, ids: Array.from(idsOf(item)) };
  }

  return {
    prepare,
    media,
    loaded: () => dropDerived(),
    encode: (text, plain) => (plain ? codec().encodeText(text) : codec().encodePrompt(text, { raw: true })),
    encodeChat: (messages, thinking) => encodeChat(checkpoint, codec(), messages, thinking),
    decode: (ids) => codec().decode(ids),
    push(key, id) {
      const stream = streams.get(key) ?? codec().stream();
      streams.set(key, stream);
      return stream.push(id);
    },
    end(key) {
      const rest = streams.get(key)?.end() ?? "";
      streams.delete(key);
      return rest;
    },
  };
}

export function main(): void {
  const calls = createCalls();
  parentPort?.on("message", async ({ id, name, args }: Question) => {
    let reply: Reply;
    try {
      reply = { id, value: await Reflect.apply(calls[name], undefined, args) };
    } catch (error) {
      const refused = error instanceof Refusal || error instanceof ColiError;
      reply = { id, error: { code: refused ? "refused" : "failed", message: messageOf(error) } };
    }
    parentPort?.postMessage(reply);
  });
}

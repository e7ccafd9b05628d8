// `npm run bench:drafts`: decode with and without drafts, in turns, on real weights.
import { openModel } from "../launcher/commands/open-model.ts";
import { type EngineClient, type Reply, type Request, withEngine } from "../launcher/engine/client.ts";
import { Refusal } from "../launcher/errors.ts";
import type { Host } from "../launcher/host.ts";
import { LIMITS } from "../launcher/limits.ts";
import { median } from "../launcher/median.ts";
import { planModel } from "../launcher/model/plan.ts";
import { print, table } from "../launcher/output.ts";
import { createProgram, runProgram } from "../launcher/program.ts";
import { typedOption, whole } from "../launcher/settings.ts";
import { stopTokens } from "../launcher/text/generation.ts";
import { loadTokenizer } from "../launcher/text/tokenizer.ts";
import { version } from "../package.json";
import { workspaceHost } from "../workspace/host.ts";

interface Options {
  readonly model: string;
  readonly draft: number;
  readonly rounds: number;
}

const CODE = `def summarise(orders):
    totals = {}
    for order in orders:
        if order["status"] == "cancelled":
            continue
        customer = order["customer"]
        totals[customer] = totals.get(customer, 0) + order["price"] * order["quantity"]
    ranked = sorted(totals.items(), key=lambda item: item[1], reverse=True)
    return [{"customer": name, "total": round(total, 2)} for name, total in ranked]`;

const TASKS = [
  {
    name: "Edit code",
    text: `Rename the function to total_by_customer, and repeat the code.\n\n${CODE}`,
    temperature: 0,
  },
  { name: "Free text", text: "Tell a story about a lighthouse keeper who is afraid of the dark.", temperature: 0.7 },
];
const TOKENS = 128;

async function row(plain: EngineClient, drafting: EngineClient, request: Request, rounds: number): Promise<string[]> {
  const pairs: (readonly [Reply, Reply])[] = [];
  for (let seed = 0; seed < rounds; seed++) {
    const ask = (engine: EngineClient): Promise<Reply> => engine.generate({ ...request, seed });
    const early = seed % 2 ? await ask(drafting) : undefined;
    const pair = [await ask(plain), early ?? (await ask(drafting))] as const;
    if (`${pair[0].ids}` !== `${pair[1].ids}`)
      throw new Refusal("Drafts changed a reply, which is a fault of the engine.");
    pairs.push(pair);
  }
  const speeds = [0, 1].map((side) => median(pairs.map((pair) => pair[side]?.stats.decode_tps ?? 0)).toFixed(1));
  const ratios = pairs.map(([without, drafted]) => drafted.stats.decode_tps / without.stats.decode_tps);
  const [ratio, least, most] = [median(ratios), Math.min(...ratios), Math.max(...ratios)].map((each) =>
    each.toFixed(2),
  );
  const total = (name: "draft_accepted" | "draft_proposed"): number =>
    pairs.reduce((sum, [, { stats }]) => sum + stats[name], 0);
  return [...speeds, `${ratio}× (${least}–${most})`, `${total("draft_accepted")} of ${total("draft_proposed")}`];
}

async function compare(host: Host, { model, draft, rounds }: Options): Promise<void> {
  const checkpoint = await openModel(host, model, "all");
  const codec = loadTokenizer(checkpoint.folder, checkpoint.family);
  const loaded = (draft: number, use: (engine: EngineClient) => Promise<void>): Promise<void> => {
    const settings = { draft, quant: "int8", ctx: 1024 } as const;
    return withEngine(host, checkpoint, planModel(checkpoint, settings, true), settings, use);
  };
  const rows = [["Task", "Tokens/s", "With drafts", "Ratio (range)", "Accepted"]];
  await loaded(0, (plain) =>
    loaded(draft, async (drafting) => {
      for (const { name, text, temperature } of TASKS) {
        const prompt = codec.encodePrompt(text, { raw: false });
        const request = { prompt, temperature, maxTokens: TOKENS, stops: stopTokens(checkpoint.folder) };
        rows.push([name, ...(await row(plain, drafting, request, rounds))]);
      }
    }),
  );
  print(table(rows));
}

export function main(root: string): Promise<void> {
  const program = createProgram("npm run bench:drafts --", "Measures what drafts gain and cost, at int8.", version)
    .option("--model <M>", "a model with a chat template", "HuggingFaceTB/SmolLM2-135M-Instruct")
    .addOption(typedOption("--draft <N>", "the depth", whole(1, LIMITS.draft)).default(8))
    .addOption(typedOption("--rounds <N>", "replies to each task", whole(1, 1000)).default(9))
    .action((options: Options) => compare(workspaceHost(root), options));
  return runProgram(program);
}

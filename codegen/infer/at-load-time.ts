// What a probe's descriptor imports: each function lets a config key pick one of several candidates.
import { either } from "../blocks/either.ts";
import { type Block, Bool, type BoolLike, Float, type FloatLike, Int, type IntLike, int } from "../index.ts";

const pickers = new Map<string, Int>();

function picked<Given, Result>(
  key: string,
  candidates: readonly Given[],
  last: (candidate: Given) => Result,
  branch: (when: Bool, yes: Given, no: Result) => Result,
): Result {
  const index = pickers.get(key) ?? int(key).atLeast(0).default(0);
  pickers.set(key, index);
  return candidates
    .slice(0, -1)
    .reduceRight((rest, candidate, at) => branch(index.eq(at), candidate, rest), last(candidates.at(-1) as Given));
}

type AnyBlock = Block<string, unknown, unknown>;

type Activation = { gelu?: BoolLike } & Partial<Record<"limit" | "slope" | "upOffset", FloatLike>>;

/** The kernel takes 0 for a number that isn't set. */
function activation(key: string, all: Activation[]): Activation {
  const number = (name: "limit" | "slope" | "upOffset"): Float =>
    atLoadTime.float(
      key,
      all.map((each) => each[name] ?? 0),
    );
  const gelu = atLoadTime.bool(
    key,
    all.map((each) => each.gelu ?? false),
  );
  return { gelu, limit: number("limit"), slope: number("slope"), upOffset: number("upOffset") };
}

export const atLoadTime = {
  activation,
  int: (key: string, all: IntLike[]): Int => picked(key, all, Int.of, (when, yes, no) => when.pick(yes, no)),
  float: (key: string, all: FloatLike[]): Float =>
    picked(key, all, Float.of, (when, yes, no) => when.pickFloat(yes, no)),
  bool: (key: string, all: BoolLike[]): Bool => picked(key, all, Bool.of, (when, yes, no) => when.pickBool(yes, no)),
  block: (key: string, all: AnyBlock[]): AnyBlock =>
    picked(
      key,
      all,
      (block) => block,
      (when, use, otherwise) => either({ when, use, otherwise }),
    ),
};

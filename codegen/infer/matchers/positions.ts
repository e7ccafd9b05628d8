// Rotary positions, of which the tensors show nothing.
import {
  block,
  type Candidate,
  type Code,
  call,
  code,
  doubt,
  type Field,
  fromBlocks,
  literal,
  options,
} from "../code.ts";
import { field, isFlag, isPositive, isSize, type Keys } from "../keys.ts";
import { isNumbers, listRules, negated } from "../layer-rules.ts";

const SECTION = /^rope_(scaling|parameters)\./;
const READ = /(theta|type|factor|embeddings|beta_slow|beta_fast|truncate|mscale|mscale_all_dim|alpha)$/;
const PER_KIND = /^(rope_parameters\.\w+)\.rope_theta$/;
const LOCAL = /sliding|local/;

function ropeKeys(keys: Keys): string[] {
  return [...keys.values.keys()].filter((key) => SECTION.test(key) && READ.test(key));
}

function thetaKeys(keys: Keys): string[] {
  const nested = ropeKeys(keys).filter((key) => key.endsWith("theta") && isPositive(keys.get(key)));
  return [...nested, ...keys.named("theta", isPositive)];
}

function shareKey(keys: Keys, sliding = false): string | undefined {
  const nested = ropeKeys(keys).filter((key) => key.endsWith("partial_rotary_factor"));
  return [...nested, ...keys.named("rotaryShare", isPositive)].find((key) => LOCAL.test(key) === sliding);
}

export function hasRopeKeys(keys: Keys): boolean {
  return thetaKeys(keys).length > 0;
}

export function hasMagnitudeKeys(keys: Keys): boolean {
  return ropeKeys(keys).some((key) => key.includes("mscale"));
}

export function maxPositions(keys: Keys): { field?: Field; tokens: number } {
  const [key] = keys.named("maxPositions", isSize);
  if (!key) return { tokens: 4096 };
  const tokens = keys.number(key);
  return { field: field("maxPositions", "int", [key], `.atMost(2 ** 31).default(${tokens})`), tokens };
}

/** What `ropeConfig` and `commonConfig` both take. */
export function ropeDefaults(keys: Keys, thetaKey = thetaKeys(keys)[0]): Record<string, string | undefined> {
  return {
    theta: String(thetaKey ? keys.number(thetaKey) : 10000),
    maxPositions: String(maxPositions(keys).tokens),
    mscale: hasMagnitudeKeys(keys) ? "true" : undefined,
    alpha: ropeKeys(keys).some((key) => key.endsWith(".alpha")) ? "true" : undefined,
  };
}

export function isPartial(keys: Keys): boolean {
  return (shareKey(keys) ?? shareKey(keys, true)) !== undefined;
}

/** `isPlain` if `commonConfig` reads the same. */
export function ropeField(keys: Keys, sliding = false): Field & { isPlain: boolean } {
  const key = thetaKeys(keys).find((each) => LOCAL.test(each) === sliding);
  const section = PER_KIND.exec(key ?? "")?.[1];
  const thetaKey = key && !key.endsWith("rope_theta") ? key : undefined;
  const sections = section ? [...(sliding ? [] : ["rope_scaling"]), section] : sliding ? ["local_rope"] : undefined;
  const definition = call(
    fromBlocks("rope", "ropeConfig"),
    options({
      ...ropeDefaults(keys, key),
      partial: isPartial(keys) ? "true" : undefined,
      sections: sections && literal(sections),
      thetaKey: thetaKey && literal(thetaKey),
    }),
  );
  const read = [...(key ? [key] : []), ...ropeKeys(keys), "rope_theta", "partial_rotary_factor", "rope_scaling"];
  const name = sliding ? "localRope" : "rope";
  return { kind: "field", name, keys: [...new Set(read)], definition, isPlain: !sections && !thetaKey };
}

/** How many of a head's values turn. */
export function rotatedPart(keys: Keys, headDim: Code, slides: Code | undefined): Code {
  const [key, localKey] = [shareKey(keys), shareKey(keys, true)];
  const share = key ? keys.number(key) : undefined;
  const read = (each: string): Code =>
    /^(rope_\w+\.)?partial_rotary_factor$/.test(each)
      ? call(fromBlocks("rope", "rotatedDims"), headDim, String(keys.number(each)))
      : code`${keys.float("rotaryShare", each)}.times(${headDim}).toInt(1, ${headDim}.most)`;
  const fromShare = key && (localKey && slides ? code`${slides}.pick(${read(localKey)}, ${read(key)})` : read(key));
  const [count] = keys.named("rotated", isSize);
  // Without the key, `ropeConfig` would let a share of 1 through.
  const pins = (value: number): Record<string, number> =>
    key ? {} : { partial_rotary_factor: value, "rope_parameters.partial_rotary_factor": value };
  const shares = [
    [1, { code: headDim, says: "all of it", implied: true }],
    [0.5, { code: code`${headDim}.over(2)`, says: "half", pins: pins(0.5) }],
    [0.25, { code: code`${headDim}.over(4)`, says: "a quarter", pins: pins(0.25) }],
  ] as const;
  return doubt("the part of a head that rope turns", "int", [
    fromShare ? { code: fromShare, says: key as string } : undefined,
    count && !key ? { code: keys.int("rotated", [count]), says: count } : undefined,
    ...shares.flatMap(([each, candidate]) => (each === share ? [] : candidate)),
  ]);
}

export interface Rotation {
  readonly about?: string;
  readonly dims: Code;
  readonly end?: string | undefined;
  readonly adjacent?: boolean;
  /** Whether the layer slides, for configs that give such layers a rope of their own. */
  readonly slides?: Code | undefined;
}

export function positions(keys: Keys, { about = "rope", dims, end, adjacent = false, slides }: Rotation): Code {
  const hint = keys.where(isFlag).find((key) => /^rope.*interleav/.test(key));
  const unnamed = hasRopeKeys(keys) ? [] : keys.nameless("theta", (value) => isPositive(value) && value >= 100);
  const theta = hasRopeKeys(keys)
    ? undefined
    : doubt("rope's base", "float", [
        ...unnamed.map((key) => ({ code: keys.float("theta", key), says: key })),
        { code: "10000", says: "10000", implied: true },
      ]);
  const rope = (config: Field): Code => {
    const common = { "...": config, theta, dims, end: end && literal(end) };
    const pins = (value: boolean): Record<string, unknown> => ({
      ...(adjacent && { rope_interleave: value }),
      // A later config may give each kind of layer a rope of its own.
      ...(slides && { "rope_parameters.full_attention.rope_theta": null }),
    });
    const pairings: Candidate[] = [
      { code: block("rope", "rope", common), says: "a head's two halves", pins: pins(false) },
      { code: block("rope", "rope", { ...common, pairs: literal("adjacent") }), says: "neighbours", pins: pins(true) },
    ];
    return doubt(`what ${about} pairs`, "block", (keys.get(hint) ?? adjacent) ? pairings.toReversed() : pairings);
  };
  if (!slides || !thetaKeys(keys).some((key) => LOCAL.test(key))) return rope(ropeField(keys));
  return block("either", "either", {
    when: slides,
    use: rope(ropeField(keys, true)),
    otherwise: rope(ropeField(keys)),
  });
}

export function layersWithRope(keys: Keys, slides: Code | undefined, dense: Candidate | undefined): Code {
  const lists = keys.where(isNumbers).filter((key) => /rope|nope/.test(key) && (keys.get(key) as []).length > 0);
  const rules = lists.map((key) => listRules(keys, key));
  return doubt("which layers have rope", "bool", [
    ...rules.flatMap(({ marked, listed }) => [marked, negated(listed)]),
    { code: "true", says: "all", implied: true },
    slides !== undefined && { code: slides, says: "the sliding ones" },
    slides !== undefined &&
      dense && { code: code`${slides}.or(${dense.code})`, says: "the sliding and the dense ones" },
    { code: "false", says: "none" },
  ]);
}

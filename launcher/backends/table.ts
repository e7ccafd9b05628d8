// A family's row of the capability table: what each back end does for it. codegen/emit/backends.ts fills it in.

export const BACKENDS = ["cpu", "vulkan", "cuda", "hip", "metal"] as const;
export type Backend = (typeof BACKENDS)[number];

/** In the order of ColiFormat. `scaled-` formats and `fp8` are published codes with their scales. */
export const WEIGHT_FORMATS = [
  "f32",
  "f16",
  "bf16",
  "int8",
  "int4",
  "fp8",
  "mxfp4",
  "scaled-int8",
  "scaled-int4",
] as const;

/** `whole-token` is all of the text pass: attention, routing and the residual stream too. */
export type Part = "dense" | "experts" | "whole-token" | "draft-head" | "towers";

export type System = "linux" | "windows" | "macos";

export interface BackendRow {
  /** It is compiled in only on these, and refused elsewhere for this reason. */
  readonly only?: { readonly systems: readonly System[]; readonly reason: string };
  readonly formats: readonly (typeof WEIGHT_FORMATS)[number][];
  /** The others run on the CPU. */
  readonly parts: readonly Part[];
}

export type BackendRows = Readonly<Record<Backend, BackendRow>>;

/** Why engines for this platform, such as linux-x64, lack the back end. */
export function whyAbsent({ only }: BackendRow, platform: string): string | undefined {
  return only?.systems.some((system) => platform.startsWith(`${system}-`)) ? undefined : only?.reason;
}

export function compiledIn(rows: BackendRows, platform: string): Backend[] {
  return BACKENDS.filter((name) => !whyAbsent(rows[name], platform));
}

// The cases of products.c, and how to build and run it.
import { join } from "node:path";
import { expect } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import type { FamilyEntry } from "../../launcher/family-table.ts";
import { execute } from "../support/commands.ts";
import { host } from "../support/engines.ts";
import { vulkanEnvironment } from "../support/vulkan.ts";

/** A ColiFormat, with the group and the bytes of a scale. */
export const STORAGES = {
  f32: [0, 0, 0],
  f16: [1, 0, 0],
  bf16: [2, 0, 0],
  int8: [3, 0, 0],
  int4: [4, 0, 0],
  fp8: [5, 128, 4],
  fp8Powers: [5, 32, 1],
  fp4: [6, 32, 1],
  scaledInt8: [7, 48, 4],
  scaledInt4: [8, 16, 4],
} as const;
export type Storage = keyof typeof STORAGES;

const KINDS = ["linear", "identity", "spoilt", "gated", "experts", "lookUp"] as const;

export interface Case {
  readonly kind: (typeof KINDS)[number];
  readonly storage: Storage;
  readonly tokens: number;
  readonly rows: number;
  readonly columns: number;
  readonly upStorage?: Storage;
  readonly shift?: number;
  readonly biasStep?: number;
  readonly experts?: number;
  readonly topK?: number;
  readonly gain?: number;
  readonly activation?: Partial<Record<"limit" | "slope" | "upOffset" | "softGate" | "softUp" | "gelu", number>>;
}

export interface Verdict {
  readonly error: number;
  readonly nans: number;
  readonly strayed: boolean;
  readonly first: string;
}

function argumentOf(given: Case): string {
  const { kind, tokens, rows, columns, storage, upStorage = storage } = given;
  const { shift = 0, biasStep = 0, experts = 1, topK = 1, gain = 2 } = given;
  const { limit = 0, slope = 0, upOffset = 0, softGate = 0, softUp = 0, gelu = 0 } = given.activation ?? {};
  const shape = [KINDS.indexOf(kind), tokens, rows, columns, ...STORAGES[storage], ...STORAGES[upStorage]];
  return [...shape, shift, biasStep, experts, topK, gain, limit, slope, upOffset, softGate, softUp, gelu].join(" ");
}

/** It links the library that the engines link. */
export async function buildProgram(program: string, source: string, ...options: string[]): Promise<void> {
  const library = join(await host.engine(families[0] as FamilyEntry), "../../native/libcoli_core.a");
  const flags = ["-O1", "-Wall", "-Wextra", "-Werror", "-DCOLI_ISA=portable", "-Inative", "-Igenerated/native"];
  const sanitize = process.env.COLI_SANITIZE ? ["-fsanitize=address,undefined"] : [];
  const sources = [`test/shaders/${source}`, library, ...options, "-pthread", "-lm", "-ldl"];
  const { status, stderr } = await execute(process.env.CC ?? "cc", [...flags, ...sanitize, "-o", program, ...sources]);
  expect(status, stderr).toBe(0);
}

/** One process runs them all, and so compiles each pipeline once. */
export async function runCases(program: string, cases: readonly Case[]): Promise<Verdict[]> {
  const { status, stdout, stderr } = await execute(program, cases.map(argumentOf), { env: vulkanEnvironment() });
  expect(status, stderr).toBe(0);
  const lines = stdout.trimEnd().split("\n");
  expect(lines).toHaveLength(cases.length);
  return lines.map((line) => JSON.parse(line));
}

// What reads each matrix, which decides whether it can leave RAM for a GPU while the pass runs on the CPU.
import { type Argument, type Declaration, leaves, type Member, type Program, type Term } from "./model.ts";

type MatrixDeclaration = Extract<Declaration, { kind: "matrix" }>;

export interface MatrixUse {
  /** Whether a GPU would multiply it. */
  readonly multiplied: Term;
  /** Whether some kernel needs it in RAM all the same. */
  readonly cpuReads: boolean;
}

/** These hand each matrix that is on a GPU to the run's multiplier: see native/kernels/matmul/multiplier.h. */
const ONE_BY_ONE = new Set(["coli_linear", "coli_each_group"]);
/** These do so if all of theirs are. */
const ALL_OR_NONE = new Set(["coli_gated", "coli_biased_gated"]);

const keyOf = ({ scope, name }: Member): string => `${scope}.${name}`;
const constant = (value: boolean): Term => ({ kind: "constant", type: "bool", value });

function matricesIn(argument: Argument): string[] {
  if (argument.kind === "struct") return argument.fields.flatMap(([, field]) => matricesIn(field));
  if (argument.kind === "list") return argument.items.flatMap(matricesIn);
  return argument.kind === "member" && argument.member.type === "matrix" ? [keyOf(argument.member)] : [];
}

/** Those that keep their precision, such as routers, are too small to pay for a round trip. */
const staysInRam = ({ precision }: MatrixDeclaration): boolean => precision === "as-stored" || precision === "floats";

/** For each matrix, whether each call that takes it would hand it to a GPU. */
function findCalls(program: Program): Map<string, boolean[]> {
  const mayStay = new Set(
    leaves(program.declarations).flatMap((step) =>
      step.kind === "matrix" && (staysInRam(step) || step.lookup) ? [keyOf(step.member)] : [],
    ),
  );
  const calls = new Map<string, boolean[]>();
  for (const step of leaves(program.forward)) {
    if (step.kind !== "call") continue;
    const matrices = step.args.flatMap(matricesIn);
    const hands =
      ONE_BY_ONE.has(step.kernel) || (ALL_OR_NONE.has(step.kernel) && !matrices.some((key) => mayStay.has(key)));
    for (const key of matrices) calls.set(key, [...(calls.get(key) ?? []), hands]);
  }
  return calls;
}

/** A program is frozen, and is asked about each of its matrices. */
const callsByProgram = new WeakMap<Program, Map<string, boolean[]>>();

export function matrixUse(program: Program, declaration: MatrixDeclaration): MatrixUse {
  const calls = callsByProgram.get(program) ?? findCalls(program);
  callsByProgram.set(program, calls);
  const delegated = calls.get(keyOf(declaration.member)) ?? [];
  if (staysInRam(declaration) || !delegated.includes(true)) return { multiplied: constant(false), cpuReads: true };
  const { lookup } = declaration;
  if (!lookup) return { multiplied: constant(true), cpuReads: delegated.includes(false) };
  if (lookup.kind === "constant") return { multiplied: constant(!lookup.value), cpuReads: true };
  const isNegated = lookup.kind === "apply" && lookup.op === "!";
  const multiplied: Term = isNegated
    ? (lookup.args[0] as Term)
    : { kind: "apply", type: "bool", op: "!", args: [lookup] };
  return { multiplied, cpuReads: true };
}

// The roles that a block can be scaffolded for. Each starts from the same kernel, a soft limit.

export interface ScaffoldRole {
  /** As codegen/blocks/roles.ts exports it. */
  readonly role: string;
  /** Under native/kernels. */
  readonly folder: string;
  readonly summary: string;
  /** The option that takes the block to wrap, and the rows of the site that the kernel then changes. */
  readonly inner: string;
  readonly rows: string;
  /** The options, as a descriptor would give them. */
  readonly usage: string;
}

export const SCAFFOLD_ROLES = {
  sublayer: {
    role: "sublayerRole",
    folder: "residual",
    summary: "A mixer or a feed-forward whose output is held softly within a limit.",
    inner: "sublayer",
    rows: "out",
    usage: "sublayer: gatedMlp({ … })",
  },
  norm: {
    role: "normRole",
    folder: "residual",
    summary: "A norm whose output is held softly within a limit.",
    inner: "norm",
    rows: "out",
    usage: "norm: rmsNorm({ … })",
  },
  positions: {
    role: "positionsRole",
    folder: "attention",
    summary: "Gives positions to queries and keys, and then holds them softly within a limit.",
    inner: "positions",
    rows: "x",
    usage: "positions: rope(c.rope)",
  },
  router: {
    role: "routerRole",
    folder: "router",
    summary: "Takes the top of a softmax over scores that are held softly within a limit.",
    inner: "",
    rows: "",
    usage: 'at: "gate", topK: c.topK, renormalise: true',
  },
  "stream-edit": {
    role: "streamEditRole",
    folder: "residual",
    summary: "Holds the residual stream softly within a limit.",
    inner: "",
    rows: "stream",
    usage: "limit: 30",
  },
} as const satisfies Record<string, ScaffoldRole>;

export type ScaffoldRoleName = keyof typeof SCAFFOLD_ROLES;

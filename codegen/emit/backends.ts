// The capability table, family by back end. The launcher, the engines, the docs and conformance all get it from here.
import {
  BACKENDS,
  type BackendRow,
  type BackendRows,
  compiledIn,
  type Part,
  type System,
  WEIGHT_FORMATS,
} from "../../launcher/backends/table.ts";
import { type Capability, PLATFORMS } from "../../launcher/family-table.ts";
import type { Family } from "../model.ts";
import { kernelsWithoutTwin } from "./whole-token.ts";

const SYSTEM_MACROS: Readonly<Record<System, string>> = { linux: "__linux__", windows: "_WIN32", macos: "__APPLE__" };

const VULKAN_ONLY = {
  systems: ["linux", "windows"],
  reason: "Vulkan is compiled in only for Linux and Windows",
} as const;

function unwritten(name: string): BackendRow {
  return { only: { systems: [], reason: `there is no ${name} back end` }, formats: [], parts: [] };
}

function present(parts: Partial<Record<Part, boolean>>): Part[] {
  return (Object.keys(parts) as Part[]).filter((part) => parts[part]);
}

export function backendRows(family: Family): BackendRows {
  const has = (capability: Capability): boolean => family.capabilities.includes(capability);
  const products = { dense: true, experts: has("stream-experts"), "draft-head": has("draft-head") };
  const hasTwins = kernelsWithoutTwin(family).length === 0;
  return {
    cpu: {
      formats: WEIGHT_FORMATS,
      parts: present({ ...products, "whole-token": true, towers: family.towers.length > 0 }),
    },
    vulkan: { only: VULKAN_ONLY, formats: WEIGHT_FORMATS, parts: present({ ...products, "whole-token": hasTwins }) },
    cuda: unwritten("CUDA"),
    hip: unwritten("HIP"),
    metal: unwritten("Metal"),
  };
}

/** For coli_backends.h, which is the same for all families. */
export function backendMacros(): object {
  const hasVulkan = VULKAN_ONLY.systems.map((system) => `defined(${SYSTEM_MACROS[system]})`).join(" || ");
  return { names: BACKENDS.map((name) => name.toUpperCase()), hasVulkan };
}

/** The initialisers of a family's ColiBackendRow array. */
export function backendInitialisers(family: Family): string[] {
  const rows = backendRows(family);
  return BACKENDS.map((name) => {
    const { only, formats, parts } = rows[name];
    const compiled = only?.systems.length ? `COLI_HAS_${name.toUpperCase()} ? NULL : ` : "";
    const refusal = only ? `${compiled}"${only.reason}"` : "NULL";
    const mask = formats.reduce((bits, format) => bits | (1 << WEIGHT_FORMATS.indexOf(format)), 0);
    return `{"${name}", ${refusal}, 0x${mask.toString(16)}, "${parts.join()}"}`;
  });
}

/** What generated/docs/backends.md shows. */
export function backendsPage(families: readonly Family[]): object {
  const all = families.map((family) => ({ id: family.id, rows: backendRows(family) }));
  const first = all[0]?.rows;
  const written = BACKENDS.filter((name) => first?.[name].formats.length);
  const platformsOf = (rows: BackendRows, name: (typeof BACKENDS)[number]): string =>
    PLATFORMS.filter((platform) => compiledIn(rows, platform).includes(name)).join(", ");
  return {
    backends: first
      ? BACKENDS.map((name) => ({
          name,
          platforms: platformsOf(first, name) || "none",
          formats: first[name].formats.join(", "),
          reason: first[name].only?.reason ?? "",
        }))
      : [],
    written,
    families: all.map(({ id, rows }) => ({ id, cells: written.map((name) => rows[name].parts.join(", ")) })),
  };
}

// A CycloneDX 1.6 bill of materials, with no clock time or random number in it.
import type { Platform } from "../../launcher/family-table.ts";
import { sha256 } from "../../launcher/sha256.ts";
import { BUNDLE_PATH, type Bundle } from "./bundle.ts";
import type { Component } from "./licences.ts";

interface Materials {
  readonly version: string;
  readonly licence: string;
  readonly target: Platform;
  readonly compiler: { readonly name: string; readonly version: string };
  readonly bundle: Bundle;
  /** By path in the archive. */
  readonly engines: ReadonlyMap<string, Uint8Array>;
  readonly runtimes: readonly Component[];
}

/** A UUID of version 8, the one that RFC 9562 leaves for SHA-256. */
function serialOf(content: unknown): string {
  const hex = sha256(JSON.stringify(content));
  return `urn:uuid:${hex.replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "$1-$2-8$3-8$4-$5")}`;
}

export function sbom({ version, licence, target, compiler, bundle, engines, runtimes }: Materials): string {
  const ours = (name: string): object => ({
    type: "application",
    "bom-ref": name,
    name,
    version,
    licenses: [{ expression: licence }],
  });
  const file = (path: string, data: string | Uint8Array): object => ({
    ...ours(path),
    hashes: [{ alg: "SHA-256", content: sha256(data) }],
  });
  const libraries = [...bundle.packages, ...runtimes];
  const content = {
    metadata: {
      component: { ...ours("coli"), properties: [{ name: "coli:target", value: target }] },
      tools: { components: [{ type: "application", name: compiler.name, version: compiler.version }] },
    },
    components: [
      file(BUNDLE_PATH, bundle.code),
      ...[...engines].map(([path, data]) => file(path, data)),
      ...libraries.map(({ name, version, purl, licence }) => ({
        type: "library",
        "bom-ref": purl,
        name,
        version,
        purl,
        licenses: [{ expression: licence }],
      })),
    ],
    dependencies: [
      { ref: "coli", dependsOn: [BUNDLE_PATH, ...engines.keys()] },
      { ref: BUNDLE_PATH, dependsOn: bundle.imports },
      ...[...engines.keys()].map((ref) => ({ ref, dependsOn: runtimes.map(({ purl }) => purl) })),
      ...libraries.map(({ purl, dependsOn }) => ({ ref: purl, dependsOn })),
    ],
  };
  const format = { bomFormat: "CycloneDX", specVersion: "1.6", serialNumber: serialOf(content), version: 1 };
  return `${JSON.stringify({ ...format, ...content }, null, 2)}\n`;
}

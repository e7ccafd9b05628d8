// What zig links statically into a target's engines. The C library proper is the system's, loaded at run time.
import { join } from "node:path";
import { kindOf, readSource } from "../../codegen/tree.ts";
import { Refusal } from "../../launcher/errors.ts";
import type { Platform } from "../../launcher/family-table.ts";
import { TARGETS } from "../../workspace/targets.ts";
import { type Component, MIT_TERMS } from "./licences.ts";

/** `version` is zig's, which also fixes its copies of the other projects. */
export function linkedRuntimes(target: Platform, version: string, zigLib: string): Component[] {
  const text = (path: string): string => {
    if (kindOf(zigLib, path) === "file") return readSource(zigLib, path).trim();
    throw new Refusal(`${join(zigLib, path)} is missing, and the archive needs its licence. Install zig again.`);
  };
  const heading = (path: string): string => {
    const comments = /^(\s*\/\*[\s\S]*?\*\/)+/.exec(text(path))?.[0].match(/\/\*[\s\S]*?\*\//g);
    const notices = comments?.filter((comment) => /copyright/i.test(comment)) ?? [];
    if (notices.length > 0) return `From ${path}:\n\n${notices.join("\n\n")}`;
    throw new Refusal(`${join(zigLib, path)} doesn't begin with its licence. Install zig again.`);
  };
  const part = (name: string, licence: string, ...notices: string[]): Component => ({
    name,
    version,
    purl: `pkg:generic/${name}@${encodeURIComponent(version)}`,
    licence,
    notice: notices.join("\n\n"),
    dependsOn: [],
  });

  const { system, processor } = TARGETS[target];
  const parts = [
    // zig's own licence file is not in its lib folder, and some of its packages leave it out.
    part("zig-compiler-rt", "MIT", "Copyright (c) Zig contributors", MIT_TERMS),
    part("zig-musl-math", "MIT", "zig takes mathematical functions from musl.", text("libc/musl/COPYRIGHT")),
  ];
  if (system === "Linux") {
    const files = [`sysdeps/${processor}/start.S`, "csu/elf-init-2.33.c", "io/fstat-2.32.c"];
    parts.push(part("zig-glibc-startup", "LGPL-2.1-or-later", ...files.map((file) => heading(`libc/glibc/${file}`))));
  }
  if (system === "Windows") {
    const others = ["libc/mingw/gdtoa/gdtoa.h", "libc/include/any-windows-any/pthread.h"].map(heading);
    parts.push(
      part("zig-mingw-w64", "ZPL-2.1 AND SMLNJ AND MIT AND BSD-3-Clause", text("libc/mingw/COPYING"), ...others),
    );
  }
  return parts;
}

import type { Platform } from "../../launcher/family-table.ts";
import { TARGETS } from "../../workspace/targets.ts";
import { NODE_FLOOR } from "./bundle.ts";

const UNIX_SETUP = `Add bin/ to your PATH, or link bin/coli into a folder that is on it.

To complete commands with Tab, load your shell's file from share/completions:

  bash   source coli.bash in ~/.bashrc
  zsh    add the folder to fpath in ~/.zshrc, before compinit
  fish   link coli.fish into ~/.config/fish/completions`;

const WINDOWS_SETUP = `Add the bin folder to your PATH.

To complete commands with Tab in PowerShell, dot-source
share\\completions\\coli.ps1 in your $PROFILE.`;

export function readme(version: string, target: Platform): string {
  const windows = TARGETS[target].system === "Windows";
  const coli = windows ? "bin\\coli.cmd" : "bin/coli";
  return `coli ${version} for ${target}

Runs language models on generated, token-exact engines. It needs Node ${NODE_FLOOR} or later.

  ${coli} verify                        check every engine on this machine
  ${coli} info                          list the model families
  ${coli} run --model FOLDER "Hello"    run a checkpoint
  ${coli} --help

${windows ? WINDOWS_SETUP : UNIX_SETUP}

manifest.json has each file's SHA-256, and says whether these engines were run
before release or only audited. sbom.cdx.json lists the components. Their terms
are in LICENSE and THIRD-PARTY-LICENSES.txt.
`;
}

// XGrammar's package has no licence file, neither its own nor those of what is compiled into its WebAssembly.
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { readSource } from "../../codegen/tree.ts";
import { type Component, MIT_TERMS } from "./licences.ts";

export const XGRAMMAR = "@mlc-ai/web-xgrammar";

const BSD_2_TERMS = `Redistribution and use in source and binary forms, with or without
modification, are permitted provided that the following conditions are met:

1. Redistributions of source code must retain the above copyright notice,
   this list of conditions and the following disclaimer.

2. Redistributions in binary form must reproduce the above copyright notice,
   this list of conditions and the following disclaimer in the documentation
   and/or other materials provided with the distribution.

THIS SOFTWARE IS PROVIDED BY THE COPYRIGHT HOLDERS AND CONTRIBUTORS "AS IS"
AND ANY EXPRESS OR IMPLIED WARRANTIES, INCLUDING, BUT NOT LIMITED TO, THE
IMPLIED WARRANTIES OF MERCHANTABILITY AND FITNESS FOR A PARTICULAR PURPOSE
ARE DISCLAIMED. IN NO EVENT SHALL THE COPYRIGHT HOLDER OR CONTRIBUTORS BE
LIABLE FOR ANY DIRECT, INDIRECT, INCIDENTAL, SPECIAL, EXEMPLARY, OR
CONSEQUENTIAL DAMAGES (INCLUDING, BUT NOT LIMITED TO, PROCUREMENT OF
SUBSTITUTE GOODS OR SERVICES; LOSS OF USE, DATA, OR PROFITS; OR BUSINESS
INTERRUPTION) HOWEVER CAUSED AND ON ANY THEORY OF LIABILITY, WHETHER IN
CONTRACT, STRICT LIABILITY, OR TORT (INCLUDING NEGLIGENCE OR OTHERWISE)
ARISING IN ANY WAY OUT OF THE USE OF THIS SOFTWARE, EVEN IF ADVISED OF THE
POSSIBILITY OF SUCH DAMAGE.`;

/** `root` is our package's folder. The Apache licence's text is that of prom-client, without its appendix. */
export function xgrammarLicence(root: string): Pick<Component, "licence" | "notice"> {
  const folder = dirname(createRequire(join(root, "package.json")).resolve("prom-client"));
  const apache = readSource(folder, "LICENSE").replace(/(?<=END OF TERMS AND CONDITIONS).*/s, "");
  const paragraphs = [
    "XGrammar\nCopyright (c) 2024 by XGrammar Contributors",
    apache.trim(),
    "For picojson, which it carries:\nCopyright 2009-2010 Cybozu Labs, Inc.\nCopyright 2011-2014 Kazuho Oku\nAll rights reserved.",
    BSD_2_TERMS,
    "For the runtime of Emscripten and its C library, musl:\nCopyright (c) 2010-2014 Emscripten authors\nCopyright (c) 2005-2020 Rich Felker, et al.",
    MIT_TERMS,
  ];
  return { licence: "Apache-2.0 AND BSD-2-Clause AND MIT", notice: paragraphs.join("\n\n") };
}

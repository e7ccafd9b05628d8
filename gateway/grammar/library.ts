// An archive's bundle has the text itself in place of this module: see release/contents/bundle.ts.
import { readFileSync } from "node:fs";

/** XGrammar with its WebAssembly. It is a UMD script in a package of type module, which Node can't load as either. */
export default readFileSync(require.resolve("@mlc-ai/web-xgrammar"), "utf8");

import { dirname } from "node:path";

/** The folder of this package: its templates, runtime, tools and built-in families. In a clone it is the project too. */
export const PACKAGE_ROOT = dirname(require.resolve("coli/package.json"));

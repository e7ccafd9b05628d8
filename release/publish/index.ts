export { buildCandidate, publishRelease } from "./publish.ts";
export { type NextRelease, nextRelease, snapshotVersion } from "./versions.ts";

export { buildCandidate, type Outcome, publishRelease } from "./publish.ts";
export { nextRelease, snapshotVersion } from "./versions.ts";

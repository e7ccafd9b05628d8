// What goes into an archive: prepare once, stage each target's folder, audit it, and write its manifest last.
export { writeManifest } from "./manifest.ts";
export { type Contents, prepareContents } from "./prepare.ts";
export { type ArchiveContents, stage } from "./stage.ts";
